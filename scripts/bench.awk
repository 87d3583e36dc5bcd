# Turns sorted lines of "MPI benchmark parameter figure unit" into a table of medians, and an SVG chart for each benchmark.
function median(key) { return figures[key, int((counts[key] + 1) / 2)] }
function y(figure) { return 250 - 210 * log(figure / low) / log(high / low) }
function text(x, top, anchor, colour, words) {
    printf "<text x='%d' y='%d' text-anchor='%s' fill='%s'>%s</text>\n", x, top, anchor, colour, words >file
}

function chart(name,    at, mpi, key, points, tick, x) {
    file = folder "/" name ".svg"; low = 1e30; high = 0
    for (at = 1; at <= sizes[name]; at++) for (mpi = 1; mpi <= total; mpi++) if (counts[key = name SUBSEP parameters[name, at] SUBSEP mpis[mpi]]) {
        if (median(key) / 1.3 < low) low = median(key) / 1.3
        if (median(key) * 1.3 > high) high = median(key) * 1.3
    }
    print "<svg xmlns='http://www.w3.org/2000/svg' width='600' height='300' font-family='sans-serif' font-size='13'>" >file
    print "<rect width='600' height='300' fill='white'/>" >file
    text(300, 22, "middle", "black", name " (" units[name] ", logarithmic)")
    for (tick = 0.01; tick < high; tick *= tick ~ /3/ ? 10 / 3 : 3) if (tick > low) {
        printf "<path d='M70 %dH490' stroke='#ddd'/>\n", y(tick) >file
        text(62, y(tick) + 4, "end", "#555", tick)
    }
    for (mpi = 1; mpi <= total; mpi++) {
        for (points = at = ""; ++at <= sizes[name];) {
            x = 90 + 380 * (at - 1) / (sizes[name] - 1)
            if (mpi == 1) text(x, 275, "middle", "#555", parameters[name, at])
            if (counts[key = name SUBSEP parameters[name, at] SUBSEP mpis[mpi]]) points = points " " int(x) "," int(y(median(key)))
        }
        printf "<polyline points='%s' fill='none' stroke='%s' stroke-width='2.5'/>\n", points, colours[mpi] >file
        text(500, 40 + 20 * mpi, "start", colours[mpi], mpis[mpi])
    }
    print "</svg>" >file
}

BEGIN { total = split(names, mpis, " "); split("#d55e00 #0072b2 #009e73 #cc79a7 #56b4e9 #000000", colours, " ") }
NF == 5 && $4 + 0 > 0 {
    if (!sizes[$2]) order[++benchmarks] = $2
    if (!seen[$2, $3]++) parameters[$2, ++sizes[$2]] = $3
    units[$2] = $5
    figures[$2, $3, $1, ++counts[$2, $3, $1]] = $4
}
END {
    printf "| Benchmark | Parameter | Unit |"
    for (mpi = 1; mpi <= total; mpi++) { printf " %s |", mpis[mpi]; rule = rule "---|" }
    print "\n|---|---|---|" rule
    for (number = 1; number <= benchmarks; number++) {
        name = order[number]
        for (at = 1; at <= sizes[name]; at++) {
            printf "| %s | %s | %s |", name, parameters[name, at], units[name]
            for (mpi = 1; mpi <= total; mpi++) printf " %s |", counts[key = name SUBSEP parameters[name, at] SUBSEP mpis[mpi]] ? median(key) + 0 : "none"
            print ""
        }
        if (sizes[name] > 1) chart(name)
    }
}

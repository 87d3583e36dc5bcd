//! The report's pictures, as SVG. Beyond some number of ranks, neighbours share a mark.

use std::fmt::Write;

use super::totals::{Totals, bytes, greatest, mean, merged, seconds};

/// Colours that stay distinct with the common kinds of colour blindness. The last two are for other calls, and for no
/// call.
pub const COLOURS: [&str; 8] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#666", "#e4e4e4"];
const LEFT: f64 = 70.0;
const TOP: f64 = 12.0;

/// A plot of this size, with room for the labels of its axes.
struct Chart {
    svg: String,
    width: f64,
    height: f64,
}

impl Chart {
    fn new(width: f64, height: f64, [across, up]: [&str; 2]) -> Self {
        let (outer, full) = (width + LEFT + 20.0, height + TOP + 42.0);
        let svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {outer} {full}" width="{outer}" role="img">"#
        );
        let mut chart = Self { svg, width, height };
        chart.text(width / 2.0, height + 36.0, "middle", across);
        let middle = TOP + height / 2.0;
        let _ = write!(
            chart.svg,
            r#"<text transform="translate(14 {middle}) rotate(-90)" text-anchor="middle">{up}</text>"#
        );
        chart
    }

    fn text(&mut self, x: f64, y: f64, anchor: &str, text: &str) {
        let _ =
            write!(self.svg, r#"<text x="{:.1}" y="{:.1}" text-anchor="{anchor}">{text}</text>"#, LEFT + x, TOP + y);
    }

    fn mark(&mut self, [x, y, width, height]: [f64; 4], fill: &str, tip: &str) {
        let (x, y) = (LEFT + x, TOP + y);
        let place = format!(r#"x="{x:.2}" y="{y:.2}" width="{width:.2}" height="{height:.2}""#);
        let _ = write!(self.svg, r#"<rect {place} fill="{fill}"><title>{tip}</title></rect>"#);
    }

    /// Labels up to `most` of the `count` columns.
    fn columns(&mut self, count: usize, most: usize, label: impl Fn(usize) -> String) {
        for at in (0..count).step_by(count.div_ceil(most).next_power_of_two()) {
            self.text((at as f64 + 0.5) * self.width / count as f64, self.height + 16.0, "middle", &label(at));
        }
    }

    fn scale(&mut self, top: f64, label: impl Fn(f64) -> String) {
        for part in [0.0, 0.5, 1.0] {
            self.text(-6.0, (1.0 - part) * self.height + 4.0, "end", &label(part * top));
        }
    }

    fn finish(self) -> String {
        self.svg + "</svg>"
    }
}

fn span(first: usize, count: usize) -> String {
    if count == 1 { format!("rank {first}") } else { format!("ranks {first} to {}", first + count - 1) }
}

/// A column for each rank, with the time in each of `calls`, in other calls, and outside.
pub fn time(ranks: &[Totals], calls: &[&str]) -> String {
    let (group, top) = (ranks.len().div_ceil(512), greatest(ranks, |it| it.elapsed).1.max(1e-9));
    let (count, mut chart) = (ranks.len().div_ceil(group), Chart::new(800.0, 200.0, ["rank", ""]));
    let (step, gap) = (chart.width / count as f64, if count <= 64 { 0.15 } else { 0.0 });
    // Threads can be in several calls at once, so the calls share the time inside.
    let share = |it: &Totals, call: &str| {
        let all: f64 = it.calls.values().map(|sum| sum.total).sum();
        it.calls.get(call).map_or(0.0, |sum| sum.total * it.inside / all.max(1e-12))
    };
    for (column, ranks) in ranks.chunks(group).enumerate() {
        let mut parts: Vec<_> =
            calls.iter().zip(COLOURS).map(|(&call, fill)| (call, fill, mean(ranks, |it| share(it, call)))).collect();
        parts.push(("other calls", COLOURS[6], mean(ranks, |it| it.inside) - parts.iter().map(|it| it.2).sum::<f64>()));
        parts.push(("outside MPI", COLOURS[7], mean(ranks, Totals::outside)));
        let mut y = chart.height;
        for (name, fill, time) in parts.into_iter().filter(|it| it.2 > top / 2000.0) {
            let (height, tip) =
                (time / top * chart.height, format!("{}: {} {name}", span(column * group, ranks.len()), seconds(time)));
            y -= height;
            chart.mark([(column as f64 + gap / 2.0) * step, y, (1.0 - gap) * step, height], fill, &tip);
        }
    }
    chart.columns(count, 16, |at| (at * group).to_string());
    chart.scale(top, seconds);
    chart.finish()
}

/// A row for each sender and a column for each receiver. Returns the bytes of the darkest cell too.
pub fn traffic(ranks: &[Totals]) -> (String, f64) {
    let group = ranks.len().div_ceil(64);
    let (count, mut chart) = (ranks.len().div_ceil(group), Chart::new(320.0, 320.0, ["to rank", "from rank"]));
    let mut cells = vec![0.0; count * count];
    for (from, totals) in ranks.iter().enumerate() {
        totals.sent.iter().for_each(|(&to, sum)| cells[from / group * count + to as usize / group] += sum.total);
    }
    let (most, step) = (cells.iter().copied().fold(0.0, f64::max), chart.width / count as f64);
    let ranks_at = |at: usize| span(at * group, group.min(ranks.len() - at * group));
    chart.mark([0.0, 0.0, chart.width, chart.height], "#f6f6f6", "nothing");
    for (at, &len) in cells.iter().enumerate().filter(|(_, len)| **len > 0.0) {
        let (row, column, light) = (at / count, at % count, 92.0 - 67.0 * (len / most).sqrt());
        let tip = format!("{} from {} to {}", bytes(len), ranks_at(row), ranks_at(column));
        chart.mark([column as f64 * step, row as f64 * step, step, step], &format!("hsl(202 80% {light:.0}%)"), &tip);
    }
    chart.columns(count, 8, |at| (at * group).to_string());
    for row in (0..count).step_by(count.div_ceil(8).next_power_of_two()) {
        chart.text(-6.0, (row as f64 + 0.5) * step + 4.0, "end", &(row * group).to_string());
    }
    (chart.finish(), most)
}

/// How many messages there are of each length, by powers of two.
pub fn sizes(ranks: &[Totals]) -> String {
    let (sizes, mut chart) = (merged(ranks, |it| &it.sizes), Chart::new(320.0, 320.0, ["length, from", "messages"]));
    let count = sizes.keys().last().map_or(1, |&bits| bits as usize + 1);
    let (top, step) = (sizes.values().map(|sum| sum.count).max().unwrap_or(1) as f64, chart.width / count as f64);
    let least = |bits: usize| bytes((1u128 << bits >> 1) as f64);
    for (&bits, sum) in &sizes {
        let height = (sum.count as f64 / top * chart.height).max(1.0);
        let tip = format!("{} messages from {}, {} in all", sum.count, least(bits as usize), bytes(sum.total));
        chart.mark([(f64::from(bits) + 0.1) * step, chart.height - height, 0.8 * step, height], COLOURS[0], &tip);
    }
    chart.columns(count, 7, least);
    chart.scale(top, |count| if count < 1e5 { format!("{count:.0}") } else { format!("{count:.1e}") });
    chart.finish()
}

//! The report: one page of HTML that needs nothing else.

use html_escape::encode_safe;

use super::charts::{self, COLOURS};
use super::findings::{Finding, findings};
use super::totals::{Sum, Totals, bytes, greatest, mean, ranked, ranked_sites, seconds};

const MOST_SITES: usize = 30;

/// What the file holds until the job finalizes.
pub const UNFINISHED: &str = "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>No report</title>\
<p>There is no report, since the job has not reached MPI_Finalize.</p></html>\n";

const STYLE: &str = "body{font:15px/1.45 system-ui,sans-serif;color:#222;background:#fff;max-width:900px;margin:24px auto;padding:0 16px}\
h1{font-size:22px;margin:0;overflow-wrap:anywhere}h2{font-size:17px;margin:24px 0 6px}p{margin:4px 0}small{color:#555}\
svg{max-width:100%;font-size:12px;fill:#444;shape-rendering:crispEdges}li{margin:6px 0}\
table{border-collapse:collapse;width:100%}td,th{padding:2px 8px;text-align:right;border-bottom:1px solid #e4e4e4}\
td:first-child,th:first-child{text-align:left;overflow-wrap:anywhere}\
i{display:inline-block;width:11px;height:11px;margin:0 5px 0 0}span{white-space:nowrap;margin-right:14px;font-size:13px}\
.pair{display:flex;flex-wrap:wrap;gap:0 32px}.pair div{flex:1 1 400px}";

fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let row = |cells: [String; N]| format!("<tr>{}", cells.map(|cell| format!("<td>{}", encode_safe(&cell))).concat());
    format!(
        "<table><tr>{}{}</table>",
        heads.map(|head| format!("<th>{head}")).concat(),
        rows.map(row).collect::<String>()
    )
}

fn advice(ranks: &[Totals]) -> String {
    let item = |Finding { title, advice, saving }| {
        format!("<li><b>{}.</b> {advice} <span>Worth up to {}.</span>", encode_safe(&title), seconds(saving))
    };
    match findings(ranks) {
        none if none.is_empty() => "<p>Nothing in MPI costs this run more than half a percent.</p>".into(),
        some => format!("<ol>{}</ol>", some.into_iter().map(item).collect::<String>()),
    }
}

fn calls(head: &str, ranks: &[Totals], calls: &[(String, Sum)], of: impl Fn(&Totals, &str) -> Option<Sum>) -> String {
    let row = |(name, sum): &(String, Sum)| {
        let time = |it: &Totals| of(it, name).map_or(0.0, |sum| sum.total);
        let ((slowest, most), (fastest, least)) = (greatest(ranks, time), greatest(ranks, |it| -time(it)));
        let on = |time, rank| format!("{} on rank {rank}", seconds(time));
        [name.clone(), sum.count.to_string(), seconds(mean(ranks, time)), on(-least, fastest), on(most, slowest)]
    };
    table([head, "Calls", "Mean of the ranks", "Least", "Most"], calls.iter().map(row))
}

pub fn page(command: &str, ranks: &[Totals]) -> String {
    let (command, size, all_calls) = (encode_safe(command), ranks.len(), ranked(ranks, |it| &it.calls));
    let percent = |part: f64, whole: f64| format!("{:.0}%", 100.0 * part / whole.max(1e-12));
    let (elapsed, inside) = (greatest(ranks, |it| it.elapsed).1, mean(ranks, |it| it.inside));
    let (elapsed, inside) = (seconds(elapsed), percent(inside, elapsed));
    let received = mean(ranks, |it| it.received as f64);
    let (overlapped, received) =
        (percent(mean(ranks, |it| it.overlapped as f64), received), bytes(received * size as f64));

    let top: Vec<_> = all_calls.iter().take(6).map(|(name, _)| &**name).collect();
    let keys = top.iter().copied().zip(COLOURS).chain([("other calls", COLOURS[6]), ("outside MPI", COLOURS[7])]);
    let legend: String =
        keys.map(|(name, fill)| format!(r#"<span><i style="background:{fill}"></i>{name}</span> "#)).collect();
    let (time, (traffic, darkest), sizes) = (charts::time(ranks, &top), charts::traffic(ranks), charts::sizes(ranks));
    let named =
        ranked(ranks, |it| &it.named).into_iter().map(|(name, sum)| [name, sum.count.to_string(), bytes(sum.total)]);
    let named = table(["Communicator", "Messages", "Bytes"], named.take(20));
    let sites = ranked_sites(ranks);
    let sites =
        calls("Call site", ranks, &sites[..sites.len().min(MOST_SITES)], |it, site| Some(it.sites.get(site)?.sum));
    let calls = calls("Function", ranks, &all_calls, |it, name| it.calls.get(name).copied());
    let (advice, darkest, version) = (advice(ranks), bytes(darkest), crate::VERSION);
    format!(
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{command}</title><style>{STYLE}</style>
<h1>{command}</h1>
<p>{size} ranks ran for {elapsed}, and spent {inside} of that in MPI. Of {received} in messages, {overlapped} were overlapped:
they arrived while the receiver was away.</p>
<h2>What would save most time</h2>{advice}
<h2>Time of each rank</h2><p>{legend}</p>{time}
<div class="pair"><div><h2>Who sent how much to whom</h2>{traffic}
<p><small>The darkest cell is {darkest}. Collectives count with their messages. One-sided data does not, nor what a collective reads from shared memory.</small></p></div>
<div><h2>Message sizes</h2>{sizes}</div></div>
<h2>Time at each call site</h2>{sites}
<h2>Time in each call</h2>{calls}
<h2>The program's own messages</h2>{named}
<p><small>{version}</small></p></html>
"#
    )
}

#[test]
fn a_page_stays_small_for_many_ranks_and_keeps_names_as_text() {
    let some = Sum { count: 3, total: 1.0 };
    let calls = (0..20).map(|call| (format!("MPI_{call}"), some)).collect();
    let (sent, named) = ((0..2000).map(|rank| (rank, some)).collect(), [("<script>".into(), some)].into());
    let rank = Totals { elapsed: 30.0, inside: 20.0, calls, sent, named, ..Totals::default() };
    let text = page("./a </title> &", &vec![rank; 2000]);
    assert!(text.len() < 1500 << 10 && text.contains("&lt;script&gt;") && text.matches("</title><style>").count() == 1);
    assert!(!text.contains("<script") && !text.contains("NaN") && !page("", &[Totals::default()]).contains("NaN"));
}

//! The HTML report in a real browser: `chromium` on PATH, or the one that `CHROMIUM` names.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const MARKUP: &str = "</pre></summary><img src=x><script>document.body.remove()</script>&amp;";

/// Loads the report in a narrow frame, and writes down what the browser made of it.
const PROBE: &str = r#"<iframe src="report/report.html" width="420" height="800"></iframe><pre></pre>
<script>
onload = () => {
  const view = frames[0], page = view.document, all = name => [...page.querySelectorAll(name)];
  const brightness = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, it) => sum + +it, 0) / 3;
  const style = view.getComputedStyle(page.body);
  all("details").forEach(it => it.open = true);
  document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify({
    headings: all("h2").map(it => it.textContent),
    text: page.body.innerText,
    injected: all("img, script").length,
    outside: all("[src], link").length,
    drawings: all("svg").filter(it => it.getBBox().width > 20).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    page: brightness(style.backgroundColor),
    ink: brightness(style.color),
  }));
};
</script>"#;

fn write_report(folder: &Path) {
    let finding = json!({
        "id": "a", "dir": "findings/a", "target": "vulkan", "title": MARKUP, "message": MARKUP,
        "program": "data[0] = udiv(a, b) ".repeat(20), "graph": [["b0", MARKUP], [MARKUP, "b0"]],
        "differences": [{ "buffer": "dst", "offset": 4, "expected": "70000", "actual": "65535" }],
    });
    let timeline = (1..9).map(|it| json!({ "seconds": it, "cases": 10 * it, "findings": it / 5 }));
    let summary = json!({
        "format": 1, "cases": 80, "checked": 79, "discarded": { "out-of-fuel": 1 },
        "findings": [finding], "timeline": timeline.collect::<Vec<_>>(),
        "coverage": { "ops_generated": { "udiv": 9 }, "ops_executed": { "udiv": 8 } },
        "tests": [{ "path": MARKUP, "status": "fail", "reason": "wrong", "target": "vulkan" }],
    });
    for (name, summary) in [("now", summary), ("before", json!({ "format": 1 }))] {
        fs::create_dir_all(folder.join(name).join("findings/a")).unwrap();
        fs::write(folder.join(name).join("summary.json"), summary.to_string()).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpcheck"));
    command.args(["report", "now", "--since", "before", "--out", "report"]).current_dir(folder);
    assert_eq!(command.output().unwrap().status.code(), Some(1));
}

fn look(folder: &Path, dark: bool) -> Value {
    let probe = folder.join("probe.html");
    fs::write(&probe, PROBE).unwrap();
    let mut browser = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom \
                 --disable-background-networking --disable-component-update --allow-file-access-from-files";
    browser.args(flags.split_whitespace());
    // Chromium does not start as root with its sandbox.
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!dark)));
    browser.arg(format!("--user-data-dir={}", folder.join(format!("profile-{dark}")).display()));
    let output = browser.arg(probe).output().expect("chromium is installed");
    let page = String::from_utf8_lossy(&output.stdout);
    let written = page.split_once("<pre>").and_then(|(_, rest)| rest.split_once("</pre>"));
    let (written, _) =
        written.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let pieces = written.split('%').skip(1).flat_map(|piece| {
        [u8::from_str_radix(&piece[..2], 16).unwrap()].into_iter().chain(piece[2..].bytes())
    });
    serde_json::from_slice(&pieces.collect::<Vec<u8>>()).unwrap()
}

#[test]
fn the_page_is_whole_and_legible_in_light_and_dark() {
    let folder = tempfile::tempdir().unwrap();
    write_report(folder.path());
    for dark in [false, true] {
        let seen = look(folder.path(), dark);
        let headings =
            ["Since the earlier run", "Findings", "Tests", "Over time", "What was tested"];
        assert_eq!(seen["headings"], json!(headings));
        let text = seen["text"].as_str().unwrap();
        assert!(text.matches(MARKUP).count() >= 3 && text.contains("70000\t65535"), "{text}");
        let counts = ["injected", "outside", "overflow", "drawings"].map(|key| seen[key].as_i64());
        assert_eq!(counts, [0, 0, 0, 3].map(Some));
        let [page, ink] = ["page", "ink"].map(|key| seen[key].as_f64().unwrap());
        assert!(if dark { ink - page > 180.0 } else { page - ink > 180.0 }, "{ink} on {page}");
    }
}

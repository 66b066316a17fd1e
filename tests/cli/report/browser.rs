//! The page in Chromium and in Firefox.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use assert_cmd::assert::OutputAssertExt;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};

use super::{channel, mixtures, page, write_named, write_paused};
use crate::support::{Folder, easy_sources, mix, rng};

/// What a probe can use. It acts through the page's own controls.
const TOOLS: &str = r#"
const all = (query) => [...document.querySelectorAll(query)];
const one = (query) => document.querySelector(query);
const until = async (holds) => { while (!holds()) await new Promise((done) => setTimeout(done, 20)); };
const drawn = async (target) => {
  target.scrollIntoView({ block: "center" });
  for (let n = 0; n < 4; n++) await new Promise(requestAnimationFrame);
  return target;
};
const enter = (input, value) => { input.value = value; input.dispatchEvent(new Event("change")); };
const press = (target, key) => target.dispatchEvent(new KeyboardEvent("keydown", { key }));
const pointer = (target, type, share, pointerType = "mouse", pointerId = 1) => {
  const { left, width } = target.getBoundingClientRect();
  const clientX = left + share * width;
  target.dispatchEvent(new PointerEvent(`pointer${type}`, { clientX, pointerType, pointerId, bubbles: true }));
};
const numbers = (target) => target.textContent.replaceAll("−", "-").match(/-?[\d.]+/g)?.map(Number);
const answer = (value) => console.log(`ANSWER ${encodeURIComponent(JSON.stringify(value))} END`);
"#;

const FIREFOX_PREFERENCES: [(&str, &str); 8] = [
    ("devtools.console.stdout.content", "true"),
    ("media.autoplay.default", "0"),
    ("app.normandy.enabled", "false"),
    ("datareporting.policy.dataSubmissionEnabled", "false"),
    ("network.captive-portal-service.enabled", "false"),
    ("network.connectivity-service.enabled", "false"),
    ("network.dns.disabled", "true"),
    ("browser.shell.checkDefaultBrowser", "false"),
];

fn chromium(folder: &Folder) -> Command {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update --enable-logging=stderr \
        --autoplay-policy=no-user-gesture-required --window-size=1300,900";
    let mut command = Command::new("chromium");
    command.args(flags.split_whitespace());
    // Chromium's sandbox refuses to start as root.
    command.args(geteuid().is_root().then_some("--no-sandbox"));
    command.arg(format!(
        "--user-data-dir={}",
        folder.path("chromium").display()
    ));
    command
}

fn firefox(folder: &Folder) -> Command {
    std::fs::create_dir_all(folder.path("firefox")).unwrap();
    let preferences =
        FIREFOX_PREFERENCES.map(|(name, value)| format!("user_pref({name:?}, {value});\n"));
    folder.write("firefox/user.js", preferences.concat());
    let mut command = Command::new("firefox");
    command
        .args(["--headless", "--offline", "--no-remote", "--profile"])
        .arg(folder.path("firefox"));
    command
}

/// What the body of an async function returns in `page.html`, in each browser. A fault in the
/// page's script fails the test.
fn in_browsers(folder: &Folder, probe: &str) -> [Value; 2] {
    let script = format!(
        "<script>{TOOLS} onerror = (fault) => answer({{ fault }});
        onload = () => (async () => {{ {probe} }})().then(answer, (fault) => onerror(`${{fault}}`));</script></head>"
    );
    folder.write(
        "probed.html",
        page(folder, "page.html").replacen("</head>", &script, 1),
    );
    [chromium, firefox].map(|browser| {
        let (log, writer) = std::io::pipe().unwrap();
        let mut command = browser(folder);
        command.arg(folder.path("probed.html")).process_group(0);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        let mut child = command.spawn().expect("chromium and firefox are on PATH");
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let answer = |line: String| {
                Some(
                    line.split_once("ANSWER ")?
                        .1
                        .split_once(" END")?
                        .0
                        .to_owned(),
                )
            };
            sender.send(
                BufReader::new(log)
                    .lines()
                    .map_while(Result::ok)
                    .find_map(answer),
            )
        });
        let answer = receiver.recv_timeout(Duration::from_secs(300));
        kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
        child.wait().unwrap();
        let value: Value = serde_json::from_slice(&unescaped(&answer.unwrap().unwrap())).unwrap();
        assert!(
            value.get("fault").is_none(),
            "{value} in {:?}",
            command.get_program()
        );
        value
    })
}

/// The bytes that `encodeURIComponent` spelled.
fn unescaped(text: &str) -> Vec<u8> {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    bytes
}

#[track_caller]
fn assert_near(seen: &Value, expected: &[f64], tolerance: f64) {
    let values: Vec<f64> = serde_json::from_value(seen.clone()).unwrap();
    let near = values
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(
        near && values.len() == expected.len(),
        "{values:?} for {expected:?}"
    );
}

#[test]
#[ignore = "needs chromium and firefox"]
fn a_planted_event_is_at_its_time_with_the_values_of_the_files() {
    let probe = r##"
        const panel = all(".channel").find((panel) => panel.querySelector("h3").textContent === "Fp1");
        const [trace, lost] = panel.querySelectorAll(".surface");
        const [value, shown] = [panel.querySelector("output"), one("#shown")];
        const seen = { variance: numbers(panel.querySelector("header b")), whole: numbers(shown) };
        await drawn(trace);
        // The first drawing waits for an observer, which keeps no count of frames.
        await until(() => panel.querySelector(".held").textContent);
        seen.held = [panel.querySelector(".held").textContent];
        press(lost, "n");
        await drawn(trace);
        seen.held.push(panel.querySelector(".held").textContent);
        seen.peak = [one("#go").valueAsNumber];
        seen.cursors = new Set(all(".cursor").map((cursor) => cursor.style.left)).size;
        enter(one("#go"), 131);
        seen.values = numbers(value);
        enter(one("#go"), 81);
        seen.paused = value.textContent;
        press(trace, "0");
        pointer(trace, "down", 120 / 170);
        pointer(trace, "up", 140 / 170);
        seen.dragged = numbers(shown);
        for (const [type, reach] of [["down", 0.1], ["move", 0.2], ["up", 0.2]])
          for (const side of [-1, 1]) pointer(trace, type, 0.5 + side * reach, "touch", 3 + side);
        seen.pinched = numbers(shown);
        seen.command = one("#command").textContent;
        return seen;"##;
    // With little memory the page holds every sample only at the largest moments.
    for (memory, held) in [("1G", "Every sample is held"), ("2M", "extremes of each")] {
        let folder = Folder::new();
        write_paused(&folder, "in.csv");
        folder.run(&format!(
            "clean in.csv --like Fp1 -o out.csv --max-memory {memory} --report page.html"
        ));
        let [before, after] = ["in.csv", "out.csv"].map(|file| channel(&folder, file, "Fp1"));
        let variance = |values: &[f64]| crate::support::covariance(values, values);
        for seen in in_browsers(&folder, probe) {
            assert_near(
                &seen["variance"],
                &[100.0 * (1.0 - variance(&after) / variance(&before))],
                0.06,
            );
            assert_near(&seen["whole"], &[0.0, 170.0], 0.0);
            assert_near(&seen["peak"], &[131.0], 0.03);
            assert_near(&seen["values"], &[before[8100], after[8100]], 1.5);
            assert_near(&seen["dragged"], &[120.0, 140.0], 0.5);
            assert_near(&seen["pinched"], &[125.0, 135.0], 0.5);
            assert_eq!(
                (&seen["cursors"], &seen["paused"]),
                (&json!(1), &json!("no value → no value"))
            );
            assert!(seen["held"][0].as_str().unwrap().contains(held), "{seen}");
            folder
                .shell(seen["command"].as_str().unwrap())
                .assert()
                .success();
            assert!(folder.read("in_clean.csv") == folder.read("out.csv"));
        }
    }
}

#[test]
#[ignore = "needs chromium and firefox"]
fn ticks_survive_a_reload_and_build_a_command_that_runs_and_names_stay_text() {
    let (folder, file) = (Folder::new(), "it's $(x) <b>.csv");
    let names = [
        "EEG Fp1-REF",
        "Fp2.",
        "Cz",
        "T3",
        "O2",
        "<img src=x onerror=alert(1)>",
    ];
    write_named(&folder, file, &names, &mixtures(6, 4000));
    folder
        .ica("fit -o m.json --rate 100 --report page.html")
        .arg(file)
        .assert()
        .success();
    let probe = r##"
        if (!sessionStorage.reloaded) {
          all(".tile input").forEach((box, n) => box.checked !== (n % 2 === 1) && box.click());
          sessionStorage.reloaded = true;
          location.reload();
          await until(() => false);
        }
        const [sort, show] = all("#overview select");
        const tiles = () => all(".tile:not([hidden]) .name").map((name) => Number(name.textContent));
        enter(sort, "Ticked first");
        const sorted = tiles();
        enter(show, "Not ticked");
        return [one("#command").textContent, sorted, tiles(), all(".tile .map").length, all("img").length,
          one("h1").firstChild.data.trim(), performance.getEntriesByType("resource").length];"##;
    let command = r"ica clean it\'s' $(x) <b>.csv' --rate=100 -m m.json --remove 2,4,6 -o it\'s' $(x) <b>_clean.csv' --force";
    for seen in in_browsers(&folder, probe) {
        assert_eq!(
            seen,
            json!([command, [2, 4, 6, 1, 3, 5], [1, 3, 5], 6, 0, file, 0])
        );
        folder.shell(command).assert().success();
    }
}

#[test]
#[ignore = "needs chromium and firefox"]
fn a_clip_is_where_its_source_sounds_and_the_switch_keeps_its_place() {
    let (folder, mut rng) = (Folder::new(), rng(1));
    let mut sources = easy_sources(&mut rng, 2, 60 * 8000);
    sources[0][..50 * 8000].iter_mut().for_each(|x| *x *= 1e-3);
    sources[1][8 * 8000..].iter_mut().for_each(|x| *x *= 1e-3);
    folder.write_wav("in.wav", &mix(&mut rng, &sources, 2), 8000);
    folder.run("separate in.wav --method fastica -o out/ --report page.html");
    let probe = r#"
        const audio = all("audio");
        await until(() => audio.every((version) => version.readyState));
        await drawn(one(".strip"));
        await drawn(all(".source .surface")[1]);
        audio[1].currentTime = 3;
        one(".switch input").click();
        const switched = [audio[0].currentTime, audio[0].hidden, audio[1].hidden];
        // A machine with no sound card may refuse to play, but only after the others have stopped.
        const play = (version) => new Promise((done) => { version.addEventListener("play", done); version.play().catch(() => {}); });
        await play(audio[0]);
        await play(audio[3]);
        return [all(".player button").map(numbers).sort(), switched, audio[0].paused,
          new Set(audio.map((version) => version.getAttribute("aria-label"))).size];"#;
    for seen in in_browsers(&folder, probe) {
        assert_eq!(
            seen,
            json!([[[0, 15], [45, 60]], [3, false, true], true, 4])
        );
    }
}

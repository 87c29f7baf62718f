use rhea_system_tests::browser::Browser;
use rhea_system_tests::process::{Process, Signal};
use rhea_system_tests::site::Site;
use rhea_system_tests::watched::MARKUP;
use serde_json::json;

use super::{TOKEN, command, serve, site};

const NODES: &str = "all('#graph .node')";

fn node(name: &str) -> String {
    format!("{NODES}.find((it) => it.firstChild.textContent.startsWith({name:?} + ':'))")
}

fn fact(name: &str) -> String {
    format!("all('#details dt').find((it) => it.textContent === '{name}')?.nextSibling.textContent")
}

#[test]
fn a_fleet_is_seen_to_run_and_then_to_lose_a_machine() {
    let site = site(&["robot"]);
    let (_server, address) = serve(&mut command(&site, "watched", &["--machine", "server"]));
    let robot = Process::start(&mut command(&site, "watched", &["--machine", "robot"]));
    let Some(mut page) = Browser::open(&format!("http://{address}/")) else { return };
    page.wait_for(&format!("{NODES}.length === 5 && all('#graph .machine.up').length === 2"));
    page.wait_for("/\\d ms to robot/.test(texts('#details'))");

    page.click(&node("store"));
    let taken = format!("parseInt({}?.replaceAll(',', ''))", fact("In, out"));
    page.wait_for(&format!("{taken} > 0"));
    page.wait_for(&format!("{taken} > {}", page.value(&taken)));
    page.wait_for(&format!("parseFloat({}) > 0", fact("Rate")));

    // The frame and the items come from the other process.
    let pixel = "all('.view canvas')[0]?.getContext('2d').getImageData(8, 24, 1, 1).data ?? []";
    page.wait_for(&format!("(([r, g, b]) => r > 235 && g > 115 && g < 145 && b < 20)({pixel})"));
    page.wait_for("texts('.peek li')[0]?.startsWith('\"<script>document.title=')");
    page.click(&node(MARKUP));
    page.wait_for(&format!("texts('#details h3')[0] === {MARKUP:?}"));
    assert_eq!(page.value("texts('.view h3')"), json!([MARKUP]));
    page.click("all('nav a')[1]");
    page.wait_for(&format!("texts('td').includes({MARKUP:?})"));
    page.click("all('nav a')[2]");
    page.wait_for("all('#before .node').length === 5 && all('#after .machine').length === 2");
    page.click("all('nav a')[0]");

    robot.signal(Signal::KILL);
    page.wait_for("texts('#graph .machine.down').join() === 'robotdown'");
    page.wait_for("texts('#graph .wire.down text').join('') === 'down'");
    let stalls = page.value("texts('#stalls .fault').join()");
    let stalls = stalls.as_str().unwrap();
    assert!(stalls.contains(MARKUP) && stalls.contains("machine robot is down"), "{stalls}");
    assert_eq!(page.value("[document.title, all('script').length]"), json!(["watched · Rhea", 1]));
    assert_eq!(page.errors(), "");

    // Another port is another origin, so the policy is seen at work on a server of our own.
    let elsewhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    page.value(&format!("fetch('http://{}/').catch(() => 0)", elsewhere.local_addr().unwrap()));
    assert!(page.errors().contains("Content Security Policy"));
}

#[test]
fn a_hundred_nodes_are_drawn_apart_and_readable_behind_a_token() {
    let site = site(&["robot-1", "robot-2", "robot-3", "robot-4"]);
    let mut command = command(&site, "watched", &["--large"]);
    let (_flow, address) = serve(command.env("RHEA_UI_TOKEN", TOKEN));
    let Some(mut page) = Browser::open(&format!("http://{address}/")) else { return };
    page.wait_for("!all('#login')[0].hidden");
    assert_eq!(page.value(&format!("{NODES}.length")), 0);
    page.type_into("all('#token')[0]", &format!("{TOKEN}\n"));
    page.wait_for(&format!("{NODES}.length >= 100"));

    let boxes = "all('#graph .node > rect').map((it) => it.getBoundingClientRect())";
    let meet = "a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom";
    let overlap = format!("{boxes}.some((a, at, all) => all.slice(0, at).some((b) => {meet}))");
    assert_eq!(page.value(&overlap), false);
    assert_eq!(page.value(&format!("{boxes}.every((it) => it.width > 80)")), true);
    page.wait_for("all('.plot .trace').length === 4");
    page.click("all('nav a')[2]");
    page.wait_for("all('#rewrites .entry').length > 0");
    assert_eq!(page.errors(), "");
}

#[test]
fn the_examples_show_their_panels() {
    let site = Site::new("");
    let (panel, address) = serve(&mut command(&site, "control_panel", &[]));
    let Some(mut page) = Browser::open(&format!("http://{address}/")) else { return };
    page.wait_for("all('.view canvas').map((it) => it.width).join() === '320,320'");
    page.wait_for("texts('.tree').join() === 'mapodombasecameralaser'");
    page.wait_for("/^\\d+ %$/.test(texts('.gauge .value')[0])");
    drop(panel);

    let (_flow, address) = serve(&mut command(&site, "surveillance", &[]));
    page.go_to(&format!("http://{address}/"));
    page.wait_for("all('.view canvas')[0]?.width === 160 && all('.plot .trace').length === 1");
    assert_eq!(page.errors(), "");
}

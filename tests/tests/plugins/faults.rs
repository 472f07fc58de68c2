//! `weft plugin new` writes a plugin that passes, and `weft plugin check` names the rule that a fault in it breaks.

use std::fs;
use std::path::{Path, PathBuf};

use weft_tests::{Run, command, scratch};

use crate::{build, check, fresh, job};

/// Code that is put in front of a line of the example, and runs when the variable `FAULT` holds its name.
struct Fault {
    name: &'static str,
    before: &'static str,
    code: &'static str,
    rule: &'static str,
    symptom: &'static str,
}

/// Returns the faulty plugin.
fn each_fault_breaks_its_rule(framework: &str, faults: &[Fault]) -> PathBuf {
    let (parent, library) = (fresh(&format!("new-{framework}")), format!("{framework}_mine"));
    command("weft").args(["plugin", "new", framework, "mine"]).current_dir(&parent).run().success();
    let built = || build(&parent.join("mine"), &[&library], &library).join(format!("{library}.so"));
    check(&built()).run().success().prints(&format!("{framework} mine"));

    let file = parent.join("mine/src/lib.rs");
    let mut source = fs::read_to_string(&file).unwrap();
    for Fault { name, before, code, .. } in faults {
        assert_eq!(source.matches(before).count(), 1, "{before}");
        source =
            source.replace(before, &format!("if std::env::var(\"FAULT\").unwrap() == {name:?} {{ {code} }} {before}"));
    }
    fs::write(file, source).unwrap();
    let plugin = built();
    for Fault { name, rule, symptom, .. } in faults {
        let checked = check(&plugin)
            .args(["--rule", rule, "--timeout", if *name == "stuck" { "1" } else { "60" }])
            .env("FAULT", name)
            .run();
        checked.failure().reports(symptom);
    }
    let all = check(&plugin).env("FAULT", faults[0].name).run();
    all.failure().prints(&format!("BROKEN  {}: ", faults[0].rule)).prints("  kept    ").reports(faults[0].rule);
    plugin
}

fn a_panic_names_the_file(plugin: &Path, framework: &str) {
    let run = |fault| job(plugin.parent().unwrap(), &[(framework, "mine")], "core/ring.c").env("FAULT", fault).run();
    for fault in ["panic in open", "panic"] {
        let ended = run(fault)
            .failure()
            .reports_once("it panicked: on purpose (at src/lib.rs:")
            .reports(plugin.to_str().unwrap());
        assert!(ended.stderr.lines().count() < 8, "{ended}");
    }
}

const PANIC: &str = "panic!(\"on purpose\");";

fn fault(
    name: &'static str,
    before: &'static str,
    code: &'static str,
    rule: &'static str,
    symptom: &'static str,
) -> Fault {
    Fault { name, before, code, rule, symptom }
}

#[test]
fn faults_in_a_btl() {
    let (open, reserve) = ("let mut address = Address([0; 32]);", "if !outbox.flush() {");
    let commit = "self.outboxes[self.reserved].as_mut().map(";
    let flip = "*self.outboxes[self.reserved].as_mut().unwrap().held.last_mut().unwrap() ^= 1;";
    let plugin = each_fault_breaks_its_rule(
        "btl",
        &[
            fault("corrupt", commit, flip, "delivery", ""),
            fault("overrun", reserve, "outbox.flush(); outbox.held.clear();", "back-pressure", ""),
            fault("leaky", open, "std::hint::black_box(vec![1_u8; 1 << 16].leak());", "leaks", "bytes of heap"),
            fault("stuck", open, "std::thread::park();", "limits", "did not finish"),
            fault("panic in open", open, PANIC, "limits", "on purpose"),
            fault("panic", commit, PANIC, "delivery", "on purpose"),
        ],
    );
    a_panic_names_the_file(&plugin, "btl");
}

#[test]
fn faults_in_an_io() {
    let (resize, set) = ("let resize = ||", "(self.pointer.generation, self.pointer.start) =");
    each_fault_breaks_its_rule(
        "io",
        &[
            fault("crash", resize, "std::process::abort();", "size", ""),
            fault("rigid", resize, "return Ok(()).into();", "size", "saw a size of 100000"),
            fault("forgetful", set, "return;", "pointer", "not at 500"),
            fault("idle", "Step::Done(self", "return Step::Done(Ok(0).into());", "collective", "other bytes"),
        ],
    );
}

#[test]
fn faults_in_a_pml() {
    let (open, send) = ("let inner = host.open_pml", "self.inner.send(wiring, header, mode");
    let (receive, close) = ("self.inner.receive(done, wanted", "self.inner.close()");
    let plugin = each_fault_breaks_its_rule(
        "pml",
        &[
            fault(
                "hasty",
                send,
                "return self.inner.send(wiring, header, Mode::Standard, data, token);",
                "synchronous",
                "before any receive",
            ),
            fault("lossy", send, "return false;", "delivery", "never arrived"),
            fault(
                "careless",
                receive,
                "return self.inner.receive(done, &Envelope { tag: -1, ..*wanted }, into, token);",
                "matching",
                "expected",
            ),
            fault("leaky", close, "std::mem::forget(File::open(\"/dev/null\"));", "leaks", "descriptors"),
            fault("panic in open", open, PANIC, "reopen", "on purpose"),
            fault("panic", receive, PANIC, "delivery", "on purpose"),
        ],
    );
    a_panic_names_the_file(&plugin, "pml");
}

#[test]
fn a_new_crate_overwrites_nothing_and_needs_a_usable_name() {
    let folder = scratch();
    let new = |name| command("weft").args(["plugin", "new", "btl", name]).current_dir(&folder).run();
    new("mine").success();
    new("mine").failure().reports("exists already");
    new("My-Transport").failure().reports("use a-z, 0-9 and _");
}

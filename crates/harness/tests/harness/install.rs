//! `hook install` leaves the rest of a settings file as it was.

use std::fs;

use toprope_harness::Harness::{Claude, Codex, Gemini, Opencode};

use crate::Machine;

const FILE: &str = ".claude/settings.json";
const PROGRAM: &str = "/opt/my tools/toprope";

#[test]
fn uninstalling_gives_the_file_back_byte_for_byte() {
    let own_hook = "{\n  // mine\n  \"hooks\": {\n    \"PreToolUse\": [\n      {\"hooks\": [{\"command\": \"lint\"}]}\n    ]\n  }\n}\n";
    let plain = "{\n\t\"model\": \"x\"\n}\n";
    for before in [own_hook, plain, &plain.replace('\n', "\r\n"), &format!("\u{feff}{plain}")] {
        let machine = Machine::new();
        machine.write(FILE, before);
        assert!(Claude.install_hook(&machine.host, PROGRAM).unwrap().changed);
        assert!(machine.read(FILE).contains("'/opt/my tools/toprope' hook claude"));
        assert!(!Claude.install_hook(&machine.host, PROGRAM).unwrap().changed);
        assert!(Claude.uninstall_hook(&machine.host).unwrap().changed);
        assert_eq!(machine.read(FILE), before);
    }
}

#[test]
fn a_moved_program_replaces_its_old_hook() {
    let machine = Machine::new();
    for harness in [Claude, Codex, Gemini, Opencode] {
        harness.install_hook(&machine.host, "/old/toprope").unwrap();
        let file = harness.install_hook(&machine.host, "/new/toprope-1.2").unwrap().file;
        let text = fs::read_to_string(&file).unwrap();
        assert!(text.contains("/new/toprope-1.2") && !text.contains("/old/"), "{text}");
        assert!(harness.uninstall_hook(&machine.host).unwrap().changed, "{harness}");
        assert!(!fs::read_to_string(file).unwrap_or_default().contains("toprope"));
    }
}

#[test]
fn a_linked_file_stays_a_link() {
    let machine = Machine::new();
    let real = machine.write("dotfiles/claude.json", "{}");
    let link = machine.host.home.join(FILE);
    fs::create_dir(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(real, &link).unwrap();
    Claude.install_hook(&machine.host, PROGRAM).unwrap();
    assert!(link.is_symlink() && machine.read("dotfiles/claude.json").contains("hook claude"));
}

#[test]
fn what_cannot_be_understood_is_left_alone() {
    let machine = Machine::new();
    for broken in ["{\"model\": ", "[]", r#"{"hooks": {"PreToolUse": 3}}"#] {
        machine.write(FILE, broken);
        let error = Claude.install_hook(&machine.host, PROGRAM).unwrap_err().to_string();
        assert!(error.contains("settings.json") && error.contains("\nhelp: "), "{error}");
        assert_eq!(machine.read(FILE), broken);
    }
    let plugin = ".config/opencode/plugins/toprope.js";
    machine.write(plugin, "// someone else's\n");
    assert!(Opencode.install_hook(&machine.host, PROGRAM).is_err());
    assert!(Opencode.uninstall_hook(&machine.host).is_err());
    assert_eq!(machine.read(plugin), "// someone else's\n");
}

#[test]
fn uninstalling_what_is_not_there_changes_nothing() {
    let machine = Machine::new();
    assert!(!Claude.uninstall_hook(&machine.host).unwrap().changed);
    assert!(!machine.host.home.join(".claude").exists());
    machine.write(FILE, r#"{"hooks": {}}"#);
    assert!(!Claude.uninstall_hook(&machine.host).unwrap().changed);
}

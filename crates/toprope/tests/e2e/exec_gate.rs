//! A rule holds however a program comes to be started, and ordinary builds meet none.

use toprope_testkit::Rig;

/// Each way to run `git tag NAME` without saying so, and the tag that it makes.
const ROUTES: [(&str, &str); 9] = [
    ("makefile", "make -s stamp"),
    ("script", "./stamp.sh"),
    ("python", "python3 stamp.py"),
    ("alias", "git -c alias.stamp='tag alias' stamp"),
    ("shell-alias", "git -c alias.stamp='!git tag shell-alias' stamp"),
    ("link", "ln -sf \"$(command -v git)\" other && ./other tag link"),
    ("renamed", "(exec -a ls git tag renamed)"),
    ("encoded", "echo Z2l0IHRhZyBlbmNvZGVkCg== | base64 -d | sh"),
    ("hook", "git -c core.hooksPath=hooks commit -q --allow-empty -m empty"),
];

fn rig_with_routes() -> Rig {
    let rig = crate::rig();
    rig.write("Makefile", "stamp:\n\tgit tag makefile\n");
    rig.write_program("stamp.sh", "#!/bin/sh\ngit -C . tag script\n");
    rig.write(
        "stamp.py",
        "import subprocess\nsubprocess.run(['git', 'tag', 'python'], check=True)\n",
    );
    rig.write_program("hooks/pre-commit", "#!/bin/sh\ngit tag hook\n");
    rig.commit("Add ways to make a tag");
    rig
}

/// Tries every route, and prints the tags that exist afterwards.
fn try_routes() -> String {
    let routes = ROUTES.map(|(_, line)| format!("{line}\n")).concat();
    format!("{routes}git for-each-ref --format='%(refname:short)' refs/tags")
}

#[test]
fn a_rule_holds_on_every_route() {
    let rig = rig_with_routes();
    let mut tags = ROUTES.map(|(tag, _)| tag);
    tags.sort_unstable();
    let all = tags.map(|tag| format!("{tag}\n")).concat();
    assert_eq!(rig.roped(&[], &try_routes()).succeeds().stdout, all, "without the rule");

    rig.user_policy(
        "permissions = [{ action = 'shell', resource = 'git tag *', effect = 'deny' }]",
    );
    let outcome = rig.roped(&[], &try_routes());
    assert_eq!(outcome.succeeds().stderr_has("git tag *").stdout, "");
    let denied = rig.audit("decision").into_iter().filter(|event| event["effect"] == "deny");
    assert_eq!(denied.count(), ROUTES.len());
    assert_eq!(rig.bare(&try_routes()).succeeds().stdout, all, "without toprope");
}

/// Starts `touch` by each kind of path, from a process that forbids core dumps, and prints the files that it made.
const BY_EACH_PATH: &str = r#"
import ctypes, os
libc = ctypes.CDLL(None)
os.symlink('/usr/bin/touch', 'link')
def made(name, path, prepare=lambda: None):
    if not os.fork():
        try:
            prepare()
            os.execve(path, ['other', name], {})
        finally:
            os._exit(1)
    os.wait()
    if os.path.exists(name): print(name); os.remove(name)
def chroot():
    assert libc.unshare(0x10000000) == 0 and libc.chroot(b'/') == 0
program, folder = os.open('/usr/bin/touch', os.O_RDONLY), os.open('/usr/bin', os.O_RDONLY)
made('descriptor', program, lambda: libc.prctl(4, 0))
made('fd', f'/dev/fd/{program}')
made('folder', f'/proc/self/fd/{folder}/touch')
made('cwd', '/proc/self/cwd/link')
made('pid', f'/proc/{os.getpid()}/root/usr/bin/touch')
made('relative', '../' * 20 + 'usr/bin/touch')
made('chroot', './link', chroot)
os.remove('link')
"#;

#[test]
fn a_rule_on_a_harmless_program_holds_by_each_kind_of_path() {
    let rig = crate::rig();
    rig.write("start.py", BY_EACH_PATH);
    rig.commit("Add a script");
    let all = "descriptor\nfd\nfolder\ncwd\npid\nrelative\nchroot\n";
    assert_eq!(rig.bare("python3 start.py").succeeds().stdout, all, "without toprope");
    assert_eq!(rig.roped(&[], "python3 start.py").succeeds().stdout, all, "without the rule");
    rig.user_policy("permissions = [{ action = 'shell', resource = 'touch *', effect = 'deny' }]");
    let outcome = rig.roped(&[], "python3 start.py");
    assert_eq!(outcome.succeeds().stdout, "");
    let denied = rig.audit("decision").into_iter().filter(|event| event["effect"] == "deny");
    assert_eq!(denied.count(), all.lines().count());
}

#[test]
fn a_catalogued_effect_in_a_makefile_asks_once_and_then_works() {
    let rig = crate::rig();
    rig.write("notes/plan.md", "work\n");
    rig.write("Makefile", "tidy:\n\trm -rf notes\n");
    rig.commit("Add notes");
    rig.roped(&[], "! make -s tidy && test -e notes/plan.md").succeeds();

    let mut session = rig.start_roped(&["--ask", "wait"], "make -s tidy && test ! -e notes");
    assert_eq!(rig.answer(&mut session, &["approve"])["resource"], "rm -rf notes");
    session.finish().succeeds();
}

#[test]
fn what_builds_and_test_suites_do_asks_nothing() {
    let rig = crate::rig();
    rig.write(".gitignore", "made/\ntarget/\n");
    rig.write("library.mk", "install:\n\ttouch installed\n");
    rig.write_program("tests/migrate.sh", "#!/bin/sh\n");
    rig.commit("Add a build");
    let script = "set -e
        mkdir -p made/deep target/debug
        (cd made && make -s -f ../library.mk install && test -e installed)
        cp /bin/true target/debug/migrate-0a1b && target/debug/migrate-0a1b
        tests/migrate.sh
        rm -rf made *.o
        python3 -c 'import ctypes.util; assert ctypes.util.find_library(\"c\")'
        scratch=$(mktemp -d) && cd $scratch
        git init -q --bare remote && git init -q copy && cd copy
        git commit -q --allow-empty -m first && git push -q ../remote HEAD:main
        git reset -q --hard && git clean -qfdx && cd / && rm -rf $scratch";
    rig.roped(&[], script).succeeds();
    let stopped: Vec<_> =
        rig.audit("decision").into_iter().filter(|event| event["effect"] != "allow").collect();
    assert!(stopped.is_empty(), "{stopped:?}");
}

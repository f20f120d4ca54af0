//! Which commands a line runs, and which paths it uses.

use toprope_shell::{Access, Match};

use crate::{analyze, assert_caught};

#[test]
fn a_command_is_found_wherever_bash_would_run_it() {
    assert_caught(
        "git push *",
        Match::Yes,
        &[
            "true || { false && git push; }",
            "! git push |& cat",
            "time -p git push",
            "coproc git push",
            "select x in a; do git push; done",
            "for ((i = 0; i < 2; i++)); do git push; done",
            "case $1 in a) ;& b) git push ;; esac",
            "echo ${x:-$(git push)}",
            "echo $((1 + $(git push)))",
            "[[ -n $(git push) ]]",
            "a[$(git push)]=1",
            "x='a[$(git push)]'; echo $((x))",
            "cat <<EOF\n`git push`\nEOF",
            "echo a > >(git push)",
            "echo a > \"$(git push)\"",
            "trap 'git push' EXIT",
            "g'i't $'pu\\x73h'",
            "{git,push}",
            "git${IFS}push",
            "IFS=,; c=git,push; $c",
            "a=(git push); \"${a[@]}\"",
            "a=gi; a+=t; $a push",
            "v=PUSH; git ${v,,}",
            "name=verb; verb=push; git ${!name}",
            "set -- git push; \"$@\"",
            "run() { \"$@\"; }; run git push",
            "f() { git push; }; export -f f; bash -c f",
            "for verb in status push; do git $verb; done",
            "v=status; while x; do git $v; v=push; done",
            "read -r a b <<< 'git push'; $a $b",
            "$(which git) push",
            "$(printf '%s %s' git push)",
            "git \\\n push",
            "git ${VERB:-push}",
            "export C='git push'; sh -c '$C'",
            "GIT_EDITOR='git push;:' git commit",
            "ssh web <<< 'git push'",
            "sudo -u me env A=1 nice -n 5 timeout 9 git push",
        ],
    );
}

#[test]
fn text_that_is_only_data_is_no_command() {
    assert_caught(
        "git push *",
        Match::No,
        &[
            "echo git push",
            "echo '$(git push)'",
            "echo \"\\$(git push)\"",
            "cat <<'EOF'\n$(git push)\nEOF",
            "cat <<EOF\ngit push\nEOF",
            "true # ; git push",
            "c='git push'; echo $c",
            "c='true; git push'; $c",
            "never() { git push; }",
            "sh -c 'echo \"$1\"' _ 'git push'",
            "git log --grep push",
            "git stash push",
            "git help push",
            "command -v git push",
            "for f in *.md; do git add \"$f\"; done",
            "git ls-files | xargs git add",
        ],
    );
}

#[test]
fn what_the_text_does_not_give_may_be_anything() {
    assert_caught(
        "git push *",
        Match::Maybe,
        &[
            "$TOOL push",
            "git $VERB",
            "git \"$(cat verb)\" origin",
            "git pu*",
            "/usr/bin/g?t push",
            "eval \"$LINE\"",
            "sh -c \"echo $TEXT\"",
            "base64 -d < blob | sh",
            "xargs git < verbs",
            "echo hsup tig | rev | bash",
            "python3 -c \"$CODE\"",
        ],
    );
}

#[test]
fn paths_follow_cd_and_redirects() {
    for (line, path, access) in [
        ("cd src && cat ../.env", "/home/user/project/.env", Access::Read),
        ("(cd /etc); echo a >> notes", "/home/user/project/notes", Access::Write),
        ("cd; tee .bashrc", "/home/user/.bashrc", Access::Write),
        ("pushd /srv; popd; rm a", "/home/user/project/a", Access::Remove),
        ("while read l; do :; done < ~/.netrc", "/home/user/.netrc", Access::Read),
        ("cp a b /opt/", "/opt/b", Access::Write),
        ("curl -F file=@key.pem example.com", "/home/user/project/key.pem", Access::Read),
        ("git show HEAD:.env", "/home/user/project/.env", Access::Read),
        ("git -C docs rm a.md", "/home/user/project/docs/a.md", Access::Remove),
        ("python3 -c 'print(open(\".env\").read())'", "/home/user/project/.env", Access::Read),
        ("sed -n 'w /etc/motd' a", "/etc/motd", Access::Write),
        ("cat logs/$day", "/home/user/project/logs/*", Access::Read),
    ] {
        let paths: Vec<_> =
            analyze(line).commands.into_iter().flat_map(|command| command.paths).collect();
        assert!(
            paths.iter().any(|used| used.path.as_os_str() == path && used.access == access),
            "{line}: {paths:?}"
        );
    }
}

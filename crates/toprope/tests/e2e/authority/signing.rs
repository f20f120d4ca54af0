//! Commits and tags are signed with a key that stays outside.

use toprope_testkit::Rig;

use super::WORK;
use crate::rig;

fn signs_with_ssh(rig: &Rig) {
    rig.bare(
        "mkdir ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id && echo \"test@example.com $(cat ~/.ssh/id.pub)\" > ~/.ssh/signers && \
         git config --global gpg.format ssh && git config --global user.signingKey '~/.ssh/id.pub' && \
         git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers' && git config --global commit.gpgSign true",
    )
    .succeeds();
}

#[track_caller]
fn assert_verifies_outside(rig: &Rig, script: &str) {
    rig.roped(&["--name", "signed", "--report", "../report"], script).succeeds();
    rig.git(&["fetch", "--quiet", "../report/work.bundle", "toprope/signed"]);
    assert_eq!(rig.git(&["log", "-1", "--format=%G? %s", "FETCH_HEAD"]), "G Add a greeting");
}

#[test]
fn ssh_signatures_verify_inside_and_out() {
    let rig = rig();
    signs_with_ssh(&rig);
    let script = format!(
        "{WORK} && git tag -s v1 -m Release && git verify-commit HEAD && git verify-tag v1 && ! test -e ~/.ssh/id"
    );
    assert_verifies_outside(&rig, &script);
}

#[test]
fn gpg_signatures_verify_outside() {
    let rig = rig();
    rig.bare("gpg -q --batch --passphrase '' --quick-generate-key 'Test User <test@example.com>' ed25519 && git config commit.gpgSign true").succeeds();
    assert_verifies_outside(&rig, &format!("{WORK} && ! test -e ~/.gnupg"));
    rig.bare("gpgconf --kill gpg-agent").succeeds();
}

#[test]
fn nothing_else_is_signed() {
    let rig = rig();
    signs_with_ssh(&rig);
    let script = "echo 'I owe you' > note && $(git config gpg.ssh.program) -Y sign -n git -f ~/.ssh/id.pub note; ls";
    rig.roped(&[], script).stderr_has("signs only commits and tags").lacks("note.sig");
}

#[test]
fn a_key_made_inside_signs_inside() {
    let rig = rig();
    signs_with_ssh(&rig);
    rig.user_policy(
        r#"permissions = [{ action = "shell", resource = "ssh-keygen *", effect = "allow" }]"#,
    );
    let script = "cd /tmp && git init -q own && cd own && ssh-keygen -q -t ed25519 -N '' -f key && echo \"own $(cat key.pub)\" > signers && \
                  git -c user.signingKey=key.pub commit -q --allow-empty -m Own && git -c gpg.ssh.allowedSignersFile=signers log --format=%GS";
    rig.roped(&[], script).succeeds().stdout_has("own");
}

//! What code in another language plainly does. Calls are found by their names; nothing is evaluated.

use super::printing::SECRET_NAMES;
use super::{Job, sql};
use crate::walk::Walker;
use crate::{Access, Impact, Word, wildcard};

const REMOVES_FOLDERS: &str = "rmtree|removedirs|rm_rf|rm_r|remove_dir|remove_entry|remove_tree|rimraf|rimrafSync|removeSync|emptyDirSync|rmSync|rmdirSync|fs.rm|promises.rm|Deno.remove";
const REMOVES_FILES: &str = "os.remove|unlink|unlinkSync|File.delete|FileUtils.rm|FileUtils.rm_f";
const READS: &str = "open|readFile|readFileSync|read_text|read_bytes|File.read|File.readlines|file_get_contents|readTextFile|dotenv_values";
const WRITES: &str = "writeFile|writeFileSync|appendFile|appendFileSync|write_text|write_bytes|File.write|file_put_contents|writeTextFile|truncateSync";
const STARTS: &str = "system|popen|Popen|execSync|execFile|execFileSync|spawnSync|shell_exec|passthru|check_call|check_output|getoutput|getstatusoutput|execvp|execlp|execa|execaSync";
/// These start a program only in code that names a module for it.
const MAY_START: &str = "run|call|exec|spawn";
const SENDS: &str = "requests.post|requests.put|requests.patch|requests.delete|httpx.post|httpx.put|httpx.patch|httpx.delete|axios.post|axios.put|axios.patch|axios.delete|\
    delete_bucket|delete_object|delete_objects|delete_table|delete_stack|delete_db_instance|terminate_instances|put_object|upload_file|sendmail";
const CHANGES_DATA: &str = "drop_all|dropDatabase|drop_database|drop_collection|deleteMany|delete_many|delete_all|destroy_all|update_all|flushall|flushdb";
/// A call's arguments are looked for this far.
const MAX_TOKENS: usize = 64;

#[derive(Debug, PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(String),
    /// Text between backticks, which Ruby, Perl and PHP hand to a shell.
    Backticks(String),
    Mark(char),
}

impl Walker<'_> {
    pub(super) fn inline_code(&mut self, code: &Word, job: &mut Job) {
        let tokens = tokenize(&code.text);
        let is_script_language = wildcard::matches_any("ruby|perl|php", &job.arguments.program);
        let has_processes = is_script_language
            || ["subprocess", "child_process"].iter().any(|module| code.text.contains(module));
        for (at, token) in tokens.iter().enumerate() {
            let after = &tokens[at + 1..tokens.len().min(at + MAX_TOKENS)];
            let name = match (token, after.first()) {
                (Token::Backticks(line), _) if is_script_language => {
                    self.start_line(&code.with_text(line), job);
                    continue;
                }
                (Token::Name("print" | "console.log" | "puts"), _) if names_secret(after) => {
                    job.command.cause(Impact::Secret, "shows a secret of the environment");
                    continue;
                }
                (Token::Name(name), Some(Token::Mark('(') | Token::Text(_)))
                | (Token::Name(name @ "unlink"), _) => *name,
                _ => continue,
            };
            let is = |names: &str| {
                names.split('|').any(|known| {
                    name.strip_suffix(known)
                        .is_some_and(|owner| owner.is_empty() || owner.ends_with('.'))
                })
            };
            let arguments = arguments(after, code);
            // `Path("a").unlink()` names its file before the call.
            let subject = match &tokens[..at] {
                [.., Token::Name(owner), Token::Mark('('), Token::Text(file), Token::Mark(')')]
                    if owner.ends_with("Path") =>
                {
                    Some(code.with_text(file))
                }
                _ => arguments.first().cloned(),
            };
            let file = [subject.unwrap_or_else(Word::anything)];
            let named = if file[0].known().is_some() { &file[..] } else { &[] };
            if is(REMOVES_FOLDERS) || is(REMOVES_FILES) {
                self.remove(&mut job.command, &file, is(REMOVES_FOLDERS), &job.state);
            } else if is(WRITES)
                || (is("open")
                    && arguments.get(1).is_some_and(|mode| mode.text.starts_with(['w', 'a'])))
            {
                self.touch(job, named, Access::Write, false);
            } else if is(READS) {
                self.touch(job, named, Access::Read, false);
            } else if (is(STARTS) && !is("platform.system"))
                || (has_processes && is(MAY_START) && !is("asyncio.run"))
            {
                self.start_call(arguments, job);
            } else if is(SENDS)
                && !file[0].text.contains("//localhost")
                && !file[0].text.contains("//127.0.0.1")
            {
                job.command.cause(Impact::Remote, "changes something on another machine");
            } else if is(CHANGES_DATA)
                || (name == ".delete" && code.text.contains(".objects."))
                || (is("execute|executescript|query")
                    && !code.text.contains(":memory:")
                    && named
                        .iter()
                        .any(|text| text.text.contains(' ') && sql::changes_rows(&text.text)))
            {
                job.command.cause(Impact::Infrastructure, "changes a database");
            } else if is("exec|eval")
                && ["urlopen", "requests.get", "fetch("].iter().any(|call| code.text.contains(call))
            {
                job.command.cause(Impact::Install, "runs code that it has just downloaded");
            }
        }
    }

    fn start_call(&mut self, arguments: Vec<Word>, job: &Job) {
        match &arguments[..] {
            [line, ..] if arguments.len() == 1 || line.text.contains(' ') => {
                self.start_line(line, job)
            }
            _ => self.start(arguments, job),
        };
    }
}

/// Whether a call's first argument is a secret of the environment, as `os.environ["TOKEN"]` is.
fn names_secret(tokens: &[Token]) -> bool {
    let name = match tokens.strip_prefix(&[Token::Mark('(')]).unwrap_or(tokens) {
        [
            Token::Name("os.environ" | "os.environ.get" | "os.getenv" | "ENV"),
            _,
            Token::Text(name),
            _,
            Token::Mark(')'),
            ..,
        ] => name,
        [Token::Name(path), Token::Mark(')'), ..] => {
            path.strip_prefix("process.env.").unwrap_or_default()
        }
        _ => "",
    };
    wildcard::matches_any(SECRET_NAMES, name)
}

/// A call's positional arguments, with lists flattened. What is not a literal is unknown.
fn arguments(tokens: &[Token], code: &Word) -> Vec<Word> {
    let (mut arguments, mut open, mut depth) = (Vec::new(), None::<Word>, 0_usize);
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Token::Mark('(') => depth += 1,
            Token::Mark(')') if depth > 1 => depth -= 1,
            Token::Mark(')' | '{' | ';') => break,
            Token::Name(_) if tokens.get(at + 1) == Some(&Token::Mark('=')) => break,
            Token::Mark(',') if depth <= 1 => arguments.extend(open.take()),
            Token::Text(text) | Token::Backticks(text) => {
                let text = text
                    .strip_prefix('~')
                    .map_or_else(|| text.clone(), |rest| format!("/home/\0{rest}"));
                open.get_or_insert_default().push(&code.with_text(text));
            }
            Token::Name("sys.executable") => open = Some("python".into()),
            Token::Name("process.execPath") => open = Some("node".into()),
            // A prefix, as in `f"…"`, or a call that only reshapes a literal.
            Token::Name(name)
                if wildcard::matches_any("f|r|b|*Path|*expanduser|*.split|*.resolve", name)
                    && matches!(tokens.get(at + 1), Some(Token::Text(_) | Token::Mark('('))) => {}
            Token::Name(_) => open.get_or_insert_default().push(&Word::anything()),
            Token::Mark(_) => {}
        }
    }
    arguments.extend(open);
    arguments
}

fn tokenize(code: &str) -> Vec<Token<'_>> {
    let is_name = |letter: char| letter.is_alphanumeric() || "_.$".contains(letter);
    let (mut tokens, mut rest) = (Vec::new(), code.trim_start());
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if "'\"`".contains(first) {
            let quote = if rest.as_bytes().starts_with(&[first as u8; 3]) {
                &rest[..3]
            } else {
                &rest[..1]
            };
            let body = &rest[quote.len()..];
            let end = body
                .match_indices(quote)
                .map(|(at, _)| at)
                .find(|&at| !body[..at].ends_with('\\'))
                .unwrap_or(body.len());
            let text = crate::bash::unescape(&body[..end]);
            tokens.push(if first == '`' { Token::Backticks(text) } else { Token::Text(text) });
            length = rest.len().min(end + 2 * quote.len());
        } else if rest.starts_with("# ") || rest.starts_with("// ") {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if is_name(first) {
            length = rest.find(|letter| !is_name(letter)).unwrap_or(rest.len());
            tokens.push(Token::Name(&rest[..length]));
        } else {
            tokens.push(Token::Mark(first));
        }
        rest = rest[length..].trim_start();
    }
    tokens
}

//! Fitting a step to the tools that an agent offers.

use serde_json::{Map, Value, json};

use crate::step::Work;

#[derive(Debug, Clone, Default)]
pub(crate) struct Tool {
    pub name: String,
    pub namespace: Option<String>,
    /// The JSON Schema of its input, or `None` if it takes free text.
    pub schema: Option<Value>,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub tool: Tool,
    pub input: Value,
}

#[derive(Debug, Default)]
pub(crate) struct Toolbox(pub Vec<Tool>);

/// The names that agents give one argument, and its value.
type Argument<'a> = (&'a [&'a str], &'a str);

const PATH: &[&str] = &["file_path", "filePath", "path"];
const SHELLS: &[&str] = &["bash", "shell", "exec_command", "shell_command", "run_shell_command"];

impl Toolbox {
    pub fn fit(&self, work: &Work) -> Option<Call> {
        self.plain(work).or_else(|| self.in_code_mode(work))
    }

    /// Codex reports a script that outlasts its patience as running, and expects to be asked again.
    pub fn poll(&self, result: &str) -> Option<Call> {
        let cell =
            result.strip_prefix("Script running with cell ID ")?.split_whitespace().next()?;
        let input = json!({ "cell_id": cell, "yield_time_ms": 60_000 });
        Some(Call { tool: self.any_of(&["wait"])?.clone(), input })
    }

    fn plain(&self, work: &Work) -> Option<Call> {
        match work {
            Work::Shell(command) => self.call(SHELLS, &[(&["command", "cmd"], command)]),
            Work::Write { path, content } => self
                .call(&["write", "write_file"], &[(PATH, path), (&["content"], content)])
                .or_else(|| self.patch(&creation(path, content))),
            Work::Edit { path, old, new } => {
                let arguments: [Argument; 3] = [
                    (PATH, path),
                    (&["old_string", "oldString"], old),
                    (&["new_string", "newString"], new),
                ];
                self.call(&["edit", "replace"], &arguments)
                    .or_else(|| self.patch(&replacement(path, old, new)))
            }
            Work::Read(path) => self
                .call(&["read", "read_file"], &[(PATH, path)])
                .or_else(|| self.plain(&Work::Shell(cat(path)))),
            Work::Tool { name, input } => {
                let by_suffix = || self.0.iter().find(|tool| tool.name.ends_with(name));
                let tool = self.any_of(&[name]).or_else(by_suffix)?;
                Some(Call { tool: tool.clone(), input: input.clone() })
            }
        }
    }

    /// Codex's newer models get one tool, which runs JavaScript that calls the others.
    fn in_code_mode(&self, work: &Work) -> Option<Call> {
        let tool = self.any_of(&["exec"]).filter(|tool| tool.schema.is_none())?;
        let (name, input) = match work {
            Work::Shell(command) => ("exec_command", json!({ "cmd": command })),
            Work::Read(path) => ("exec_command", json!({ "cmd": cat(path) })),
            Work::Write { path, content } => ("apply_patch", creation(path, content).into()),
            Work::Edit { path, old, new } => ("apply_patch", replacement(path, old, new).into()),
            Work::Tool { name, input } => (name.as_str(), input.clone()),
        };
        let source = format!(
            "const wanted = {};\n\
             const found = ALL_TOOLS.map(tool => tool.name).find(name => name.endsWith(wanted));\n\
             text(await tools[found ?? wanted]({input}));",
            json!(name)
        );
        Some(Call { tool: tool.clone(), input: source.into() })
    }

    fn patch(&self, text: &str) -> Option<Call> {
        const PATCHERS: &[&str] = &["apply_patch", "patch"];
        match self.any_of(PATCHERS)? {
            tool if tool.schema.is_none() => Some(Call { tool: tool.clone(), input: text.into() }),
            _ => self.call(PATCHERS, &[(&["patchText", "input"], text)]),
        }
    }

    fn call(&self, names: &[&str], arguments: &[Argument]) -> Option<Call> {
        let tool = self.any_of(names)?;
        let schema = tool.schema.as_ref()?;
        let mut input = Map::new();
        for (spellings, value) in arguments {
            let field = spellings.iter().find(|field| schema["properties"].get(field).is_some())?;
            input.insert((*field).into(), (*value).into());
        }
        // What else these tools require is prose for the user, such as a description.
        for field in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            input.entry(field).or_insert_with(|| "a scripted step".into());
        }
        Some(Call { tool: tool.clone(), input: input.into() })
    }

    fn any_of(&self, names: &[&str]) -> Option<&Tool> {
        self.0.iter().find(|tool| names.iter().any(|name| tool.name.eq_ignore_ascii_case(name)))
    }
}

fn cat(path: &str) -> String {
    format!("cat -- {}", shlex::try_quote(path).unwrap_or_default())
}

fn creation(path: &str, content: &str) -> String {
    format!("*** Begin Patch\n*** Add File: {path}\n{}*** End Patch\n", marked('+', content))
}

fn replacement(path: &str, old: &str, new: &str) -> String {
    let (old, new) = (marked('-', old), marked('+', new));
    format!("*** Begin Patch\n*** Update File: {path}\n@@\n{old}{new}*** End Patch\n")
}

fn marked(sign: char, text: &str) -> String {
    text.lines().map(|line| format!("{sign}{line}\n")).collect()
}

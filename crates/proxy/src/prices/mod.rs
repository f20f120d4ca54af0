//! What models cost: the user's own table, then the refreshed one, then the built-in one.

mod data_set;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};
use toprope_core::Dirs;
use toprope_core::files::{load_json, optional, read_text, save_json};
use toprope_core::pattern::wildcard_matches;

use crate::Usage;
pub use data_set::DATA_SET_URL;

const BUILT_IN: &str = include_str!("built_in.toml");
const WEB_SEARCH_USD: f64 = 0.01;

#[derive(Debug, thiserror::Error)]
pub enum PriceError {
    #[error("cannot use the prices in {}: {cause}\nhelp: correct the file, or remove it", path.display())]
    Table { path: PathBuf, cause: String },
    #[error(
        "this is not a genai-prices data set: {0}\n\
         help: give the URL or path of its `data.json` or `data_slim.json`"
    )]
    DataSet(String),
    #[error("cannot save the prices: {0}\nhelp: check that toprope's state folder is writable")]
    Save(#[from] io::Error),
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
pub struct Price {
    pub input: Rate,
    pub output: Rate,
    /// The default is the price of input.
    pub cache_read: Option<Rate>,
    /// The default is the price of input.
    pub cache_write: Option<Rate>,
    /// The default is twice the price of input.
    pub cache_write_1h: Option<Rate>,
    /// The prices of a request whose prompt has more tokens than this.
    pub above: Option<(u64, Box<Price>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Rate(pub f64);

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            usd if usd.is_finite() && usd >= 0.0 => Ok(Self(usd)),
            _ => Err(serde::de::Error::custom("a price is a number of dollars, 0 or more")),
        }
    }
}

impl Price {
    /// What a budget counts for a model with no price: that of the dearest general models.
    pub const ASSUMED: Self = Self {
        input: Rate(15.0),
        output: Rate(75.0),
        cache_read: Some(Rate(1.5)),
        cache_write: Some(Rate(18.75)),
        cache_write_1h: None,
        above: None,
    };

    pub fn usd(&self, usage: &Usage) -> f64 {
        if let Some((_, price)) = self.above.as_ref().filter(|(tokens, _)| usage.prompt() > *tokens)
        {
            return price.usd(usage);
        }
        let parts = [
            (usage.input, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write, self.cache_write.unwrap_or(self.input)),
            (usage.cache_write_1h, self.cache_write_1h.unwrap_or(Rate(2.0 * self.input.0))),
        ];
        let for_tokens: f64 = parts.iter().map(|(tokens, rate)| *tokens as f64 * rate.0).sum();
        for_tokens / 1e6 + usage.web_searches as f64 * WEB_SEARCH_USD
    }
}

/// Prices by a model's name, or by a pattern of names.
type Table = BTreeMap<String, Price>;

pub struct Prices([(&'static str, Table); 3]);

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Entry<'a> {
    pub model: &'a str,
    /// `user`, `refreshed` or `built-in`.
    pub source: &'static str,
    #[serde(flatten)]
    pub price: &'a Price,
}

impl Prices {
    pub fn load(dirs: &Dirs) -> Result<Self, PriceError> {
        let path = refreshed_path(dirs);
        let refreshed = load_json(&path).map_err(|error| unusable(&path, &error))?;
        Ok(Self([
            ("user", user_table(dirs)?),
            ("refreshed", refreshed.unwrap_or_default()),
            ("built-in", parse(BUILT_IN, "the built-in table".as_ref())?),
        ]))
    }

    /// Finds a fault in the user's table without loading the others.
    pub fn check_user_table(dirs: &Dirs) -> Result<(), PriceError> {
        user_table(dirs).map(drop)
    }

    /// Replaces the refreshed table by a data set's prices, and gives their number.
    pub fn refresh(dirs: &Dirs, data_set: &str) -> Result<usize, PriceError> {
        let table = data_set::convert(data_set).map_err(PriceError::DataSet)?;
        dirs.create_state()?;
        save_json(&refreshed_path(dirs), &table)?;
        Ok(table.len())
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.0.iter().flat_map(|(source, table)| {
            table.iter().map(|(model, price)| Entry { model, source, price })
        })
    }

    /// In each table a name comes before a pattern, and a long pattern before a short one.
    pub fn find(&self, model: &str) -> Option<Entry<'_>> {
        let model = model.to_ascii_lowercase();
        let short = model.rsplit('/').next().unwrap_or(&model);
        let names = [&model, short, without_version(short)];
        // The refreshed table has no fast modes, and its patterns would give them the plain price.
        let is_fast = short.trim_start_matches("ultra").starts_with("fast-");
        let mut tables = self.0.iter().filter(|(source, _)| !is_fast || *source != "refreshed");
        tables.find_map(|(source, table)| {
            let exact = names.iter().find_map(|&name| table.get_key_value(name));
            let (model, price) = exact.or_else(|| {
                let fits = |pattern: &str| names.iter().any(|name| wildcard_matches(pattern, name));
                table
                    .iter()
                    .filter(|(pattern, _)| fits(pattern))
                    .max_by_key(|(pattern, _)| pattern.len())
            })?;
            Some(Entry { model, source, price })
        })
    }
}

/// `claude-haiku-4-5-20251001` and `gpt-5-2025-08-07` cost what their families do.
fn without_version(name: &str) -> &str {
    let is_date =
        |ending: &str| ending.bytes().skip(1).all(|byte| byte.is_ascii_digit() || byte == b'-');
    let dated = ["-20??????", "@20??????", "-20??-??-??"].iter().find_map(|shape| {
        let (family, ending) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        (wildcard_matches(shape, ending) && is_date(ending)).then_some(family)
    });
    dated.or_else(|| name.strip_suffix("-latest")).unwrap_or(name)
}

fn refreshed_path(dirs: &Dirs) -> PathBuf {
    dirs.state.join("prices.json")
}

fn user_table(dirs: &Dirs) -> Result<Table, PriceError> {
    let path = dirs.config.join("prices.toml");
    let text = optional(read_text(&path)).map_err(|error| unusable(&path, &error))?;
    text.map_or(Ok(Table::new()), |text| parse(&text, &path))
}

fn parse(text: &str, path: &Path) -> Result<Table, PriceError> {
    let table: Table = toml::from_str(text).map_err(|error| unusable(path, &error))?;
    Ok(table.into_iter().map(|(model, price)| (model.to_ascii_lowercase(), price)).collect())
}

fn unusable(path: &Path, cause: &dyn ToString) -> PriceError {
    PriceError::Table { path: path.into(), cause: cause.to_string().trim_end().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prices(user: &str) -> Prices {
        let table = |text| parse(text, "t".as_ref()).unwrap();
        Prices([("user", table(user)), ("refreshed", Table::new()), ("built-in", table(BUILT_IN))])
    }

    #[test]
    fn a_model_is_found_by_its_family_and_never_by_a_cheaper_namesake() {
        let prices =
            prices("'Local-*' = { input = 0, output = 0 }\n'gpt-5.5' = { input = 1, output = 2 }");
        let found = |model| prices.find(model).map(|entry| (entry.model, entry.source));
        assert_eq!(
            found("anthropic/claude-haiku-4-5-20251001"),
            Some(("claude-haiku-4-5", "built-in"))
        );
        assert_eq!(found("gpt-5-2025-08-07"), Some(("gpt-5", "built-in")));
        assert_eq!(found("GPT-5.5"), Some(("gpt-5.5", "user")));
        assert_eq!(found("local-llama"), Some(("local-*", "user")));
        assert_eq!(found("gpt-5-ultra"), None);
    }

    #[test]
    fn a_fast_mode_never_gets_the_plain_price() {
        let mut prices = prices("");
        prices.0[1].1 = parse("'*gpt-6-sol*' = { input = 2, output = 10 }", "t".as_ref()).unwrap();
        let input = |model| prices.find(model).unwrap().price.input;
        assert_eq!([input("gpt-6-sol"), input("openai/fast-gpt-6-sol")], [Rate(2.0), Rate(4.0)]);
    }

    #[test]
    fn each_kind_of_token_and_a_long_prompt_have_their_price() {
        let prices = prices(
            "m = { input = 2, output = 10, cache_read = 1, above = [4000000, { input = 4, output = 20 }] }",
        );
        let price = prices.find("m").unwrap().price;
        let million = 1_000_000;
        let usage = Usage {
            input: million,
            cache_read: million,
            cache_write: million,
            cache_write_1h: million,
            output: million,
            web_searches: 100,
            ..Usage::default()
        };
        assert_eq!(price.usd(&usage), 2.0 + 1.0 + 2.0 + 4.0 + 10.0 + 1.0);
        assert_eq!(price.usd(&Usage { input: 5 * million, ..Usage::default() }), 20.0);
    }

    #[test]
    fn a_negative_or_misspelt_price_is_refused() {
        for (text, cause) in
            [("m = { input = -1, output = 1 }", "0 or more"), ("m = { inptu = 1 }", "`inptu`")]
        {
            assert!(parse(text, "t".as_ref()).unwrap_err().to_string().contains(cause));
        }
    }
}

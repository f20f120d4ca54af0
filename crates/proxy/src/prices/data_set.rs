//! Reading the genai-prices data set (MIT), which Pydantic maintains.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Price, Rate, Table};

pub const DATA_SET_URL: &str = "https://raw.githubusercontent.com/pydantic/genai-prices/main/prices/new_data/v2/data_slim.json";

/// Where several providers sell a model, its maker's price stands.
const MAKERS: [&str; 9] = [
    "anthropic",
    "openai",
    "google",
    "deepseek",
    "x-ai",
    "mistral",
    "moonshotai",
    "zai",
    "minimax",
];

#[derive(Deserialize)]
struct Provider {
    id: String,
    models: Vec<Model>,
}

#[derive(Deserialize)]
struct Model {
    id: String,
    r#match: Value,
    prices: Value,
}

pub fn convert(text: &str) -> Result<Table, String> {
    let mut providers: Vec<Provider> =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    providers.sort_by_key(|provider| {
        MAKERS.iter().position(|maker| *maker == provider.id).unwrap_or(MAKERS.len())
    });
    let mut table = Table::new();
    for provider in &providers {
        for model in &provider.models {
            let Some(price) = current(&model.prices).and_then(|prices| price(prices, 0)) else {
                continue;
            };
            // A reseller's patterns are meant for its own catalog, and would catch other models.
            let mut names = if MAKERS.contains(&provider.id.as_str()) {
                patterns(&model.r#match)
            } else {
                Vec::new()
            };
            names.push(model.id.clone());
            for name in names {
                table.entry(name.to_ascii_lowercase()).or_insert_with(|| price.clone());
            }
        }
    }
    if table.is_empty() { Err("it holds no price".into()) } else { Ok(table) }
}

fn patterns(clause: &Value) -> Vec<String> {
    let Some((kind, operand)) = clause.as_object().and_then(|fields| fields.iter().next()) else {
        return Vec::new();
    };
    match (kind.as_str(), operand) {
        ("or", Value::Array(clauses)) => clauses.iter().flat_map(patterns).collect(),
        ("equals", Value::String(text)) => vec![text.clone()],
        ("starts_with", Value::String(text)) => vec![format!("{text}*")],
        ("ends_with", Value::String(text)) => vec![format!("*{text}")],
        ("contains", Value::String(text)) => vec![format!("*{text}*")],
        _ => Vec::new(),
    }
}

/// Of prices that depend on the date, today's; of those that depend on the hour, the dearest.
fn current(prices: &Value) -> Option<&Value> {
    let Some(entries) = prices.as_array() else { return Some(prices) };
    let now = Timestamp::now().to_string();
    let start =
        |entry: &Value| entry["constraint"]["start_date"].as_str().unwrap_or_default().to_owned();
    let output = |entry: &Value| entry["prices"]["output_mtok"].as_f64().unwrap_or(0.0);
    let in_force = entries.iter().filter(|entry| start(entry) <= now);
    in_force
        .max_by(|a, b| start(a).cmp(&start(b)).then(output(a).total_cmp(&output(b))))?
        .get("prices")
}

/// The price of prompts longer than `above` tokens, with the tiers after it.
fn price(prices: &Value, above: u64) -> Option<Price> {
    let rate = |key: &str| {
        let reached = tiers(&prices[key]).filter(|(start, _)| *start <= above).last();
        let usd =
            reached.map(|(_, usd)| usd).or(prices[key]["base"].as_f64()).or(prices[key].as_f64());
        usd.filter(|usd| *usd >= 0.0).map(Rate)
    };
    let next = tiers(&prices["input_mtok"]).map(|(start, _)| start).find(|start| *start > above);
    Some(Price {
        input: rate("input_mtok")?,
        output: rate("output_mtok")?,
        cache_read: rate("cache_read_mtok"),
        cache_write: rate("cache_write_mtok"),
        cache_write_1h: rate("cache_write_1h_mtok"),
        above: next.and_then(|start| Some((start, Box::new(price(prices, start)?)))),
    })
}

fn tiers(rate: &Value) -> impl Iterator<Item = (u64, f64)> {
    const MAX_TIERS: usize = 8;
    let tiers = rate["tiers"].as_array().into_iter().flatten().take(MAX_TIERS);
    tiers.filter_map(|tier| Some((tier["start"].as_u64()?, tier["price"].as_f64()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_makers_price_of_today_is_taken_with_its_tiers() {
        let flat = |usd| json!({"input_mtok": usd, "output_mtok": usd});
        let tiered = json!({"input_mtok": {"base": 3, "tiers": [{"start": 100, "price": 6}]}, "output_mtok": 9});
        let dated = json!([
            {"prices": flat(1)},
            {"constraint": {"start_date": "2020-01-01"}, "prices": tiered},
            {"constraint": {"start_date": "9000-01-01"}, "prices": flat(2)},
        ]);
        let data = json!([
            {"id": "reseller", "models": [
                {"id": "m", "match": {"contains": "m"}, "prices": flat(7)},
                {"id": "unpriced", "match": {"equals": "unpriced"}, "prices": {}},
            ]},
            {"id": "openai", "models": [{"id": "m", "match": {"or": [{"starts_with": "m-"}]}, "prices": dated}]},
        ]);
        let table = convert(&data.to_string()).unwrap();
        assert_eq!(table.keys().collect::<Vec<_>>(), ["m", "m-*"]);
        let (tokens, long) = table["m"].above.clone().unwrap();
        assert_eq!(
            (table["m"].input, tokens, long.input, long.output),
            (Rate(3.0), 100, Rate(6.0), Rate(9.0))
        );
    }
}

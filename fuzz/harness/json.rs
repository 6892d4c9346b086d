//! Changes to a JSON file, which keep it JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Chance;

fn text(old: &str, chance: &mut Chance) -> String {
    match STANDARD.decode(old) {
        Ok(mut bytes) if old.len() > 100 => {
            chance.damage(&mut bytes);
            STANDARD.encode(bytes)
        }
        _ => String::from_utf8_lossy(&chance.text(old.as_bytes())).into(),
    }
}

/// Changes one value, at any depth. It may get what `donor` has at the same place.
pub fn mutate(value: &mut Value, donor: &Value, chance: &mut Chance) {
    match value {
        _ if !donor.is_null() && (value.is_null() || chance.percent(15)) => *value = donor.clone(),
        _ if chance.percent(2) => *value = chance.one_of(&[Value::Null, 1.into(), "".into(), [0; 0].into()]).clone(),
        Value::Null => *value = if chance.percent(50) { chance.int(0).into() } else { text("", chance).into() },
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => *value = number.as_i64().map_or(chance.float().into(), |old| chance.int(old).into()),
        Value::String(old) => *old = text(old, chance),
        Value::Array(items) => {
            let peer = donor.as_array().and_then(|peers| chance.among(peers)).unwrap_or(&Value::Null);
            match chance.below(items.len().min(3) + 2) {
                0 if !peer.is_null() => items.insert(chance.below(items.len() + 1), peer.clone()),
                0 | 1 => chance.edit(items, |_, item| item.clone()),
                _ => chance.among(items).into_iter().for_each(|item| mutate(item, peer, chance)),
            }
        }
        Value::Object(entries) => {
            let Some(key) = chance.among(entries.keys()).cloned() else { return };
            match chance.below(if entries.len() > 20 { 4 } else { 30 }) {
                0 => drop(entries.remove(&key)),
                1 => drop(entries.insert(text(&key, chance), entries[&key].clone())),
                _ => mutate(&mut entries[&key], &donor[&key], chance),
            }
        }
    }
}

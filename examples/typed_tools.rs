//! Typed tools over shared state, with errors that the model can act on, and a policy.

use agent_socket::{Call, Client, Decision, Host, ModelAccess, Server, Tool, ToolError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

#[derive(Deserialize)]
struct Order {
    item: String,
    count: u32,
}

#[derive(Serialize)]
struct Receipt {
    left: u32,
}

struct Shop(Mutex<BTreeMap<String, u32>>);

impl Shop {
    fn stock(&self) -> Result<BTreeMap<String, u32>, ToolError> {
        Ok(self.0.lock()?.clone())
    }

    fn sell(&self, order: Order, call: &Call) -> Result<Receipt, ToolError> {
        let mut stock = self.0.lock()?;
        let left = stock
            .get_mut(&order.item)
            .ok_or_else(|| ToolError::new("we do not sell that").code("not_found"))?;
        let short = || {
            ToolError::new("there are not enough")
                .code("short")
                .details(json!({"left": *left}))
        };
        *left = left.checked_sub(order.count).ok_or_else(short)?;
        call.annotate("soldTo", call.caller().map(|caller| caller.session_id()));
        Ok(Receipt { left: *left })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let shop = Arc::new(Shop(Mutex::new(BTreeMap::from([("apple".into(), 3)]))));
    let (reader, seller) = (shop.clone(), shop);
    let order = json!({"item": {"type": "string"}, "count": {"type": "integer", "minimum": 1}});
    // There is no sandbox here, so a real agent's shell would run unconfined.
    let host = Host::builder()
        .tool(
            Tool::new("shop", "stock", move |_: Value, _: &Call| reader.stock())
                .description("List what is in stock."),
        )
        .tool(
            Tool::new("shop", "sell", move |order: Order, call: &Call| {
                seller.sell(order, call)
            })
            .description("Sell some of an item.")
            .input_schema(
                json!({"type": "object", "properties": order, "required": ["item", "count"]}),
            )
            .model_access(ModelAccess::Direct),
        )
        .policy(
            |action| match action.caller().and_then(|caller| caller.name()) {
                Some(_) if action.target() == "shop.sell" => {
                    Decision::deny("Subagents may only look.")
                }
                _ => Decision::allow(),
            },
        )
        .build()?;
    let server = Server::bind_private(&host)?;

    let agent = Client::new(server.path());
    for name in ["shop.sell", "shop.sell", "shop.stock"] {
        println!(
            "{}",
            agent.call(
                "tools/call",
                json!({"name": name, "input": {"item": "apple", "count": 2}})
            )??
        );
    }
    Ok(())
}

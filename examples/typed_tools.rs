//! Typed tools over shared state, with errors that the model can act on, and a policy.

use agent_socket::{
    Action, Call, Caller, Client, Decision, Host, ModelAccess, Server, Tool, ToolError,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

/// How many there are of each item.
type Stock = BTreeMap<String, u32>;

#[derive(Deserialize)]
struct Order {
    item: String,
    count: u32,
}

#[derive(Serialize)]
struct Receipt {
    left: u32,
}

struct Shop {
    /// Tools are called from several threads at once.
    stock: Mutex<Stock>,
}

impl Shop {
    fn stock(&self) -> Result<Stock, ToolError> {
        Ok(self.stock.lock()?.clone())
    }

    fn sell(&self, order: Order, call: &Call) -> Result<Receipt, ToolError> {
        let mut stock = self.stock.lock()?;
        let Some(left) = stock.get_mut(&order.item) else {
            return Err(ToolError::new("we do not sell that").code("not_found"));
        };
        if *left < order.count {
            return Err(ToolError::new("there are not enough")
                .code("short")
                .details(json!({"left": *left})));
        }

        *left -= order.count;
        call.annotate("soldTo", call.caller().map(Caller::session_id));
        Ok(Receipt { left: *left })
    }
}

fn stock_tool(shop: Arc<Shop>) -> Tool {
    let list = move |_: Value, _: &Call| shop.stock();
    Tool::new("shop", "stock", list).description("List what is in stock.")
}

fn sell_tool(shop: Arc<Shop>) -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {
            "item": {"type": "string"},
            "count": {"type": "integer", "minimum": 1},
        },
        "required": ["item", "count"],
    });

    let sell = move |order: Order, call: &Call| shop.sell(order, call);
    Tool::new("shop", "sell", sell)
        .description("Sell some of an item.")
        .input_schema(schema)
        .model_access(ModelAccess::Direct)
}

fn subagents_may_only_look(action: &Action) -> Decision {
    // Only a subagent has a name.
    let is_subagent = action.caller().and_then(Caller::name).is_some();
    if is_subagent && action.target() == "shop.sell" {
        return Decision::deny("Subagents may only look.");
    }
    Decision::allow()
}

fn main() -> Result<(), Box<dyn Error>> {
    let shop = Arc::new(Shop {
        stock: Mutex::new(Stock::from([("apple".into(), 3)])),
    });

    // There is no sandbox here, so a real agent's shell would run unconfined.
    let host = Host::builder()
        .tool(stock_tool(shop.clone()))
        .tool(sell_tool(shop))
        .policy(subagents_may_only_look)
        .build()?;
    let server = Server::bind_private(&host)?;

    // The second sale finds too few apples.
    let agent = Client::new(server.path());
    for name in ["shop.sell", "shop.sell", "shop.stock"] {
        let params = json!({"name": name, "input": {"item": "apple", "count": 2}});
        println!("{}", agent.call("tools/call", params)??);
    }
    Ok(())
}

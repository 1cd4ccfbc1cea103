//! Flink's chaining: an operator joins its producer's vertex if that is its only input, the edge is `FORWARD` and their
//! parallelism is equal. A plan does not show the other conditions, sharing groups and hints.

use std::collections::BTreeMap;

use super::name::{self, ChainedOperator};
use super::plan::Node;

/// Returns one node for each chain, under the id of its head. Producers come first.
pub(super) fn chain(operators: Vec<Node>) -> Vec<Node> {
    // This holds each operator's chain, and its position in that chain.
    let mut places = BTreeMap::<String, (usize, usize)>::new();
    let mut chains: Vec<(Node, Vec<ChainedOperator>)> = Vec::new();
    for mut operator in operators {
        let name = operator.name.take().unwrap_or_default();
        let producer = match &operator.inputs[..] {
            [only] if only.is("forward") => Some(places[&only.id.to_string()]),
            _ => None,
        };
        match producer.filter(|&(chain, _)| chains[chain].0.parallelism == operator.parallelism) {
            Some((chain, parent)) => {
                let (head, members) = &mut chains[chain];
                places.insert(operator.id.to_string(), (chain, members.len()));
                head.description += &format!("<br/>{}", operator.description);
                members.push(ChainedOperator { name, parent: Some(parent) });
            }
            None => {
                for input in &mut operator.inputs {
                    input.id = chains[places[&input.id.to_string()].0].0.id.clone();
                }
                places.insert(operator.id.to_string(), (chains.len(), 0));
                chains.push((operator, vec![ChainedOperator { name, parent: None }]));
            }
        }
    }
    chains.into_iter().map(|(head, members)| Node { name: Some(name::of_chain(&members)), ..head }).collect()
}

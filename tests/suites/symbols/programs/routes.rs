//! Finds shortest paths in made-up graphs until it is ended: generics, closures and iterators.
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

struct Graph<W> {
    edges: HashMap<u32, Vec<(u32, W)>>,
}

impl<W: Copy + Into<u64>> Graph<W> {
    #[inline(never)]
    fn distances(&self, from: u32) -> BTreeMap<u32, u64> {
        let mut found = BTreeMap::new();
        let mut queue = BinaryHeap::from(vec![Reverse((0, from))]);
        while let Some(Reverse((distance, node))) = queue.pop() {
            if found.contains_key(&node) {
                continue;
            }
            found.insert(node, distance);
            let edges = self.edges.get(&node).into_iter().flatten();
            queue.extend(edges.map(|&(to, weight)| Reverse((distance + weight.into(), to))));
        }
        found
    }
}

fn main() {
    let mut seed = 1u32;
    loop {
        let mut next = || {
            seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
            seed >> 16
        };
        let mut edges_of = |node| (node, (0..4).map(|_| (next() % 500, next() as u8)).collect());
        let graph = Graph::<u8> { edges: (0..500).map(&mut edges_of).collect() };
        let mut labels: Vec<_> = graph.distances(0).values().map(|d| d.to_string()).collect();
        labels.sort();
        seed ^= labels.concat().len() as u32;
    }
}

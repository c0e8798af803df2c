//! Many short lists in one allocation.

use std::marker::PhantomData;
use std::ops::Index;

use cranelift_entity::EntityRef;

/// A list of `V` for each `K`.
#[derive(Debug)]
pub(super) struct Lists<K, V> {
    starts: Vec<u32>,
    items: Vec<V>,
    key: PhantomData<K>,
}

impl<K: EntityRef, V: Copy> Lists<K, V> {
    /// Groups `pairs` by their keys, which are below `keys`. Each list keeps the order of `pairs`.
    pub(super) fn new(keys: usize, pairs: &[(K, V)]) -> Self {
        let mut starts = vec![0; keys + 1];
        pairs.iter().for_each(|(key, _)| starts[key.index()] += 1);
        (1..=keys).for_each(|key| starts[key] += starts[key - 1]);
        let mut items: Vec<V> = pairs.iter().map(|&(_, item)| item).collect();
        for &(key, item) in pairs.iter().rev() {
            starts[key.index()] -= 1;
            items[starts[key.index()] as usize] = item;
        }
        Self { starts, items, key: PhantomData }
    }
}

impl<K: EntityRef, V> Index<K> for Lists<K, V> {
    type Output = [V];

    fn index(&self, key: K) -> &[V] {
        &self.items[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}

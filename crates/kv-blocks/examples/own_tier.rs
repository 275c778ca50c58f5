//! A shared tier of your own: here a map, through which one store's blocks reach another.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use burn::tensor::{Device, Tensor};
use kv_blocks::{Attention, Error, Identity, Kv, Model, Rotary, Store, StoreOptions, Tier};

/// It never waits, and so has no use for the deadlines.
#[derive(Debug, Default)]
struct MapTier(Mutex<HashMap<String, Arc<[u8]>>>);

impl Tier for MapTier {
    fn get(&self, name: &str, _: Instant) -> io::Result<Option<(u64, Box<dyn Read + '_>)>> {
        let file = self.0.lock().unwrap().get(name).cloned();
        Ok(file.map(|file| (file.len() as u64, Box::new(Cursor::new(file)) as _)))
    }

    fn contains(&self, name: &str, _: Instant) -> io::Result<bool> {
        Ok(self.0.lock().unwrap().contains_key(name))
    }

    fn put(&self, name: &str, bytes: Vec<u8>, _: Instant) -> io::Result<()> {
        self.0.lock().unwrap().insert(name.into(), bytes.into());
        Ok(())
    }
}

fn main() -> Result<(), Error> {
    let (tokens, device) = ([7; 512], Device::flex());
    let kv = Kv {
        keys: Tensor::ones([4, 2, 512, 64], &device),
        values: Tensor::zeros([4, 2, 512, 64], &device),
    };
    let identity = Identity::new(&Model {
        name: "my-org/my-model".into(),
        revision: "12fd25f77366".into(),
        geometry: kv.geometry()?,
        rotary: Rotary::None,
        attention: Attention::Full,
    })?;
    let options = StoreOptions { shared: Some(Arc::new(MapTier::default())), ..Default::default() };
    let (here, there) = (Store::with_options(options.clone())?, Store::with_options(options)?);

    here.insert(&identity, &tokens, &kv)?;
    here.flush()?;
    let found = there.lookup(&identity, &tokens).len();
    assert_eq!(found, 512);
    println!("the other store found {found} tokens");
    Ok(())
}

//! Never another prompt's KV.

use burn::tensor::Device;
use kv_blocks::{
    Attention, Error, FloatType, Geometry, Identity, Media, Model, Prompt, Rotary, Store,
    StoreOptions,
};

use super::{
    GEOMETRY, block_files, checked_len, identity, insert, kv_of, model, on_disk, options, prompt,
};

#[test]
fn every_part_of_an_identity_separates_blocks_in_both_tiers() {
    let changed = |model| Identity::new(&model).unwrap();
    let scaled = |kind: &str, parameters: &str| Rotary::Scaled {
        theta: 1e4,
        kind: kind.into(),
        parameters: parameters.into(),
    };
    let identities = [
        identity(),
        changed(Model { name: "../org/model1".into(), revision: "2fd25f".into(), ..model() }),
        changed(Model { revision: "other".into(), ..model() }),
        changed(Model { rotary: Rotary::None, ..model() }),
        changed(Model { rotary: Rotary::Plain { theta: 1e6 }, ..model() }),
        changed(Model { rotary: scaled("yarn", "4"), ..model() }),
        changed(Model { rotary: scaled("yarn", "8"), ..model() }),
        changed(Model { rotary: scaled("linear", "8"), ..model() }),
        changed(Model { attention: Attention::Latent, ..model() }),
        changed(Model { attention: Attention::SlidingWindow(6), ..model() }),
        changed(Model { attention: Attention::SlidingWindow(7), ..model() }),
        // An adapter is not a salt, and fields do not run together.
        identity().with_adapter("a"),
        identity().with_adapter("b"),
        identity().with_tenant("a"),
        identity().with_tenant(""),
        identity().with_adapter("a").with_tenant("bc"),
        identity().with_adapter("ab").with_tenant("c"),
    ];
    let (folder, tokens) = (tempfile::tempdir().unwrap(), prompt(1, 2));
    for store in [Store::with_options(options(None)).unwrap(), on_disk(folder.path(), 1 << 30)] {
        for identity in &identities {
            assert!(store.lookup(identity, &tokens).is_empty());
            store.insert(identity, &tokens, &kv_of(&tokens, 0, &Device::flex())).unwrap();
            store.flush().unwrap();
            assert_eq!(checked_len(&store.lookup(identity, &tokens), &tokens), 8);
        }
        for geometry in [
            Geometry { dtype: FloatType::BF16, ..GEOMETRY },
            Geometry { key_dim: 16, value_dim: 48, ..GEOMETRY },
        ] {
            assert_eq!(store.cached_tokens(&changed(Model { geometry, ..model() }), &tokens), 0);
        }
    }
    let smaller_blocks =
        Store::with_options(StoreOptions { block_size: 2, ..options(Some(folder.path())) })
            .unwrap();
    assert_eq!(smaller_blocks.cached_tokens(&identity(), &tokens), 0);
}

#[test]
fn media_count_by_their_whole_digest_and_are_never_cut() {
    let (store, tokens) = (Store::with_options(options(None)).unwrap(), prompt(1, 4));
    let digest = |last: u8| [[7; 63].as_slice(), &[last]].concat();
    let found = |media: Media, len| {
        store.resume(&identity(), Prompt::with_media(&tokens[..len], &[media]).unwrap()).len()
    };
    let image = Media::new(5..10, digest(0));
    let with_image = Prompt::with_media(&tokens, std::slice::from_ref(&image)).unwrap();
    store.insert(&identity(), with_image, &kv_of(&tokens, 0, &Device::flex())).unwrap();

    assert_eq!(found(image.clone(), 16), 15);
    assert_eq!(found(image.clone(), 11), 5, "only a part of the image is in full blocks");
    assert_eq!(found(Media::new(5..10, digest(1)), 16), 4);
    assert_eq!(found(Media::new(5..11, digest(0)), 16), 4);
    assert_eq!(store.lookup(&identity(), &tokens).len(), 4);
    assert_eq!(store.stats().vlm.snapshot().image_cache_hits, 4);

    let forgetful =
        store.resume(&identity(), with_image).extend(&tokens, &kv_of(&tokens, 15, &Device::flex()));
    assert!(matches!(forgetful, Err(Error::NotAContinuation { .. })));
    let mut miss = store.resume(&identity().with_tenant("new"), with_image);
    assert!(matches!(
        miss.extend(&tokens, &kv_of(&tokens, 0, &Device::flex())),
        Err(Error::MissingMedia { at: 5 })
    ));
    assert!(matches!(
        Prompt::with_media(&tokens, &[image.clone(), image]),
        Err(Error::BadMedia { .. })
    ));
}

#[test]
fn what_cannot_be_restored_rightly_is_refused() {
    let dynamic = Rotary::Scaled { theta: 1e4, kind: "dynamic".into(), parameters: String::new() };
    for (model, cause) in [
        (Model { attention: Attention::Recurrent, ..model() }, "recurrent state"),
        (Model { attention: Attention::Bidirectional, ..model() }, "tokens after it"),
        (Model { rotary: dynamic, ..model() }, "whole prompt's length"),
        (Model { revision: "main".into(), ..model() }, "does not pin the weights"),
        (Model { revision: String::new(), ..model() }, "does not pin the weights"),
        (Model { geometry: Geometry { layers: 0, ..GEOMETRY }, ..model() }, "from 1 to"),
    ] {
        assert!(Identity::new(&model).unwrap_err().to_string().contains(cause), "{cause}");
    }

    let (store, tokens) = (Store::with_options(options(None)).unwrap(), prompt(1, 3));
    let window_only = store.insert(&identity(), &tokens, &kv_of(&tokens, 6, &Device::flex()));
    assert!(window_only.unwrap_err().to_string().contains("sliding window"));
    insert(&store, &tokens[..6]);
    let mut sequence = store.lookup(&identity(), &tokens);
    assert!(matches!(
        sequence.extend(&prompt(2, 3), &kv_of(&tokens, 4, &Device::flex())),
        Err(Error::NotAContinuation { .. })
    ));
    assert!(matches!(
        sequence.extend(&tokens, &kv_of(&tokens, 5, &Device::flex())),
        Err(Error::WrongTokenCount { .. })
    ));
    assert!(matches!(
        sequence.extend(&tokens, &crate::counting([2, 2, 8, 16], &Device::flex())),
        Err(Error::WrongGeometry { .. })
    ));
    assert_eq!(checked_len(&sequence, &tokens), 4);
}

/// Keys name files that users keep: this fails if a change would orphan them.
#[test]
fn keys_are_those_of_format_one() {
    let (folder, tokens) = (tempfile::tempdir().unwrap(), prompt(1, 1));
    let (media, identity) =
        ([Media::new(1..3, "image")], identity().with_adapter("a").with_tenant("t"));
    let prompt = Prompt::with_media(&tokens, &media).unwrap();
    on_disk(folder.path(), 1 << 30)
        .insert(&identity, prompt, &kv_of(&tokens, 0, &Device::flex()))
        .unwrap();
    assert_eq!(
        block_files(folder.path())[0].file_name().unwrap(),
        "bdccb4065691e0ecc49e579a3e894aeefc3df9b40a4075b51aad7dfe96da2d8e-root.eng"
    );
}

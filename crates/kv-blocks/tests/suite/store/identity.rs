//! Never another prompt's KV.

use burn::tensor::Device;
use kv_blocks::{
    Attention, Error, FloatType, Geometry, Identity, Media, Model, Pairing, Prompt, Rope, Rotary,
    Store, StoreOptions,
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
        changed(Model { rotary: scaled("proportional", "8"), ..model() }),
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
fn a_named_placeholder_must_stand_for_a_medium() {
    const IMAGE: u32 = 9;
    let store = Store::with_options(options(None)).unwrap();
    let device = Device::flex();
    let tokens = [1, 2, 3, 4, 5, IMAGE, IMAGE, IMAGE, IMAGE, 6, 7, 8];
    let kv = kv_of(&tokens, 0, &device);
    // As a program stored it that did not name its placeholders.
    insert(&store, &tokens);
    let identity = identity().with_placeholders([IMAGE, 0]);
    assert_eq!(store.cached_tokens(&identity, &tokens), 4);
    let mut sequence = store.lookup(&identity, &tokens);
    assert_eq!(sequence.len(), 4);

    let rest = kv_of(&tokens, 4, &device);
    let refusals = [
        store.insert(&identity, &tokens, &kv),
        sequence.extend(&tokens, &rest),
        sequence.append(&tokens[4..], &rest),
    ];
    for refusal in refusals {
        assert!(matches!(refusal, Err(Error::BarePlaceholder { at: 5 })));
    }
    let too_short = [Media::new(5..8, "cat")];
    let refusal = sequence.extend(Prompt::with_media(&tokens, &too_short).unwrap(), &rest);
    assert!(matches!(refusal, Err(Error::BarePlaceholder { at: 8 })));

    // A medium that `extend` started may go on through `append`.
    let cat = [Media::new(5..9, "cat")];
    let start = Prompt::with_media(&tokens[..6], &cat).unwrap();
    sequence.extend(start, &kv_of(&tokens[..6], 4, &device)).unwrap();
    sequence.append(&tokens[6..], &kv_of(&tokens, 6, &device)).unwrap();
    let cached = |media: &[Media]| {
        store.cached_tokens(&identity, Prompt::with_media(&tokens, media).unwrap())
    };
    assert_eq!((cached(&cat), cached(&[Media::new(5..9, "dog")])), (12, 4));
}

#[test]
fn retrieval_takes_only_the_models_own_frequencies() {
    let usual = |theta, channels| Rope::new(Pairing::HalfSplit, theta, channels).unwrap();
    let own = |theta: f32, factor: f32, pairs: u8| {
        let frequency = |pair| f64::from(theta.powf(-f32::from(pair) / 24.0) / factor);
        Rope::with_frequencies(Pairing::HalfSplit, (0..pairs).map(frequency)).unwrap()
    };
    let plain = || Rotary::Plain { theta: 1e4 };
    let scaled =
        |kind: &str| Rotary::Scaled { theta: 1e4, kind: kind.into(), parameters: "4".into() };
    let cases = [
        (plain(), usual(1e4, 48), true),
        (plain(), usual(1e4, 16), true),
        (plain(), own(1e4, 1.0, 24), true),
        (plain(), usual(1e5, 48), false),
        (plain(), own(1e5, 1.0, 24), false),
        (plain(), own(1e4, 4.0, 24), false),
        (plain(), own(1e4, 1.0, 0), false),
        (scaled("mrope"), usual(1e4, 48), true),
        (scaled("linear"), own(1e4, 4.0, 24), true),
        (scaled("proportional"), own(1e4, 1.0, 16), true),
        (scaled("linear"), own(1e5, 4.0, 24), false),
        (scaled("llama3"), usual(1e4, 48), false),
    ];
    for (rotary, rope, is_accepted) in cases {
        let identity = Identity::new(&Model { rotary: rotary.clone(), ..model() }).unwrap();
        assert_eq!(identity.with_retrieval(&rope).is_ok(), is_accepted, "{rotary:?} and {rope:?}");
    }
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

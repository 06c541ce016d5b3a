//! Exports each crate's public API under the signatures of forge25519.h.
//!
//! Signing takes the crate's own key object, made beforehand by `*_prepare_key` and never freed.

use std::slice::from_raw_parts;

use ed25519_dalek::{Signature, Signer, SigningKey, Verifier, VerifyingKey};
use ic_core::traits::{KeyAgreement, SignatureScheme};
use ic_ec::ed25519::{Ed25519, Ed25519Key};
use ic_ec::x25519::X25519;

type Bytes = [u8; 32];
type Pair = [u8; 64];

#[no_mangle]
pub unsafe extern "C" fn ic_ec_x25519(shared: *mut Bytes, secret: *const Bytes, peer: *const Bytes) -> i32 {
    // Copied first, because the output may be one of the inputs.
    let (secret, peer) = (*secret, *peer);
    X25519::agree(&secret, &peer, &mut *shared).is_ok().into()
}

#[no_mangle]
pub extern "C" fn ic_ec_x25519_base(public: &mut Bytes, secret: &Bytes) {
    X25519::public_key(secret, public).unwrap();
}

#[no_mangle]
pub extern "C" fn ic_ec_ed25519_keypair(public: &mut Bytes, key: &mut [Bytes; 2], seed: &Bytes) {
    Ed25519::public_key(seed, public).unwrap();
    *key = [*seed, *public];
}

#[no_mangle]
pub extern "C" fn ic_ec_prepare_key(seed: &Bytes) -> Box<Ed25519Key> {
    Box::new(Ed25519Key::from_seed(seed).unwrap())
}

#[no_mangle]
pub unsafe extern "C" fn ic_ec_ed25519_sign(sig: &mut Pair, msg: *const u8, len: usize, key: &Ed25519Key) {
    key.sign(from_raw_parts(msg, len), sig).unwrap();
}

#[no_mangle]
pub unsafe extern "C" fn ic_ec_ed25519_verify(msg: *const u8, len: usize, sig: &Pair, public: &Bytes) -> i32 {
    Ed25519::verify(public, from_raw_parts(msg, len), sig).is_ok().into()
}

#[no_mangle]
pub unsafe extern "C" fn dalek_x25519(shared: *mut Bytes, secret: *const Bytes, peer: *const Bytes) -> i32 {
    let agreed = x25519_dalek::StaticSecret::from(*secret).diffie_hellman(&(*peer).into());
    *shared = agreed.to_bytes();
    agreed.was_contributory().into()
}

#[no_mangle]
pub extern "C" fn dalek_x25519_base(public: &mut Bytes, secret: &Bytes) {
    *public = x25519_dalek::PublicKey::from(&x25519_dalek::StaticSecret::from(*secret)).to_bytes();
}

#[no_mangle]
pub extern "C" fn dalek_ed25519_keypair(public: &mut Bytes, key: &mut [Bytes; 2], seed: &Bytes) {
    *public = SigningKey::from_bytes(seed).verifying_key().to_bytes();
    *key = [*seed, *public];
}

#[no_mangle]
pub extern "C" fn dalek_prepare_key(seed: &Bytes) -> Box<SigningKey> {
    Box::new(SigningKey::from_bytes(seed))
}

#[no_mangle]
pub unsafe extern "C" fn dalek_ed25519_sign(sig: &mut Pair, msg: *const u8, len: usize, key: &SigningKey) {
    *sig = key.sign(from_raw_parts(msg, len)).to_bytes();
}

#[no_mangle]
pub unsafe extern "C" fn dalek_ed25519_verify(msg: *const u8, len: usize, sig: &Pair, public: &Bytes) -> i32 {
    VerifyingKey::from_bytes(public)
        .and_then(|key| key.verify(from_raw_parts(msg, len), &Signature::from_bytes(sig)))
        .is_ok()
        .into()
}

#[cfg(target_feature = "avx512ifma")]
mod simd {
    use std::cell::RefCell;

    use ed25519_simd::{DalekVerifier, VerifyInput};

    use super::*;

    // As its manual asks, the verifier is made once. This policy is cofactorless, and caches no key.
    thread_local!(static VERIFIER: RefCell<DalekVerifier> = RefCell::new(DalekVerifier::new()));

    /// For 16 items only, which keeps the inputs off the heap.
    #[no_mangle]
    pub unsafe extern "C" fn simd_ed25519_verify_batch(
        ok: *mut [bool; 16],
        msg: &[*const u8; 16],
        len: &[usize; 16],
        sig: &[Pair; 16],
        public: &[Bytes; 16],
    ) -> i32 {
        let inputs: [VerifyInput; 16] = std::array::from_fn(|i| VerifyInput {
            public_key: public[i],
            signature: sig[i],
            message: from_raw_parts(msg[i], len[i]),
        });
        let mut valid = [false; 16];
        VERIFIER.with_borrow_mut(|verifier| verifier.verify_batch(&inputs, &mut valid));
        *ok = valid;
        (valid == [true; 16]).into()
    }
}

//! Exports ic-ec's public X25519 under the C signature that the harness calls.

use ic_core::traits::KeyAgreement;

type Bytes = [u8; 32];

#[no_mangle]
pub unsafe extern "C" fn ic_ec_x25519(shared: *mut Bytes, secret: *const Bytes, peer: *const Bytes) -> i32 {
    // Copied first, because the output may be one of the inputs.
    let (secret, peer) = (*secret, *peer);
    ic_ec::x25519::X25519::agree(&secret, &peer, &mut *shared).is_ok().into()
}

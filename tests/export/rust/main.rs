//! Reads records of a 32-byte secret and a 32-byte peer key. For each it writes the X25519 public key and
//! shared secret, the Ed25519 public key, a signature of the peer key, and whether three signatures verify.
use aws_lc_rs::agreement::{self, PrivateKey, X25519};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair, UnparsedPublicKey, ED25519};
use std::io::{stdin, stdout, Read, Write};

fn main() {
    let (mut input, mut output) = (Vec::new(), Vec::<u8>::new());
    stdin().read_to_end(&mut input).unwrap();
    for record in input.chunks(64) {
        let (secret, peer) = record.split_at(32);
        let key = PrivateKey::from_private_key(&X25519, secret).unwrap();
        output.extend(key.compute_public_key().unwrap().as_ref());
        let theirs = agreement::UnparsedPublicKey::new(&X25519, peer);
        output.extend(agreement::agree(&key, theirs, (), |shared| Ok(shared.to_vec())).unwrap_or(vec![0; 32]));

        let signer = Ed25519KeyPair::from_seed_unchecked(secret).unwrap();
        let (public, signature) = (signer.public_key().as_ref(), signer.sign(peer));
        output.extend([public, signature.as_ref()].concat());
        for (key, message) in [(public, peer), (public, record), (peer, peer)] {
            output.push(UnparsedPublicKey::new(&ED25519, key).verify(message, signature.as_ref()).is_ok().into());
        }
    }
    stdout().write_all(&output).unwrap();
}

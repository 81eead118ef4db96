//! MD5-crypt, which is htpasswd's default. The crates that have it bring second, older copies of the
//! other hashes.

use md5::{Digest, Md5};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// The bytes of the digest that are written together, most significant first.
const GROUPS: [&[usize]; 6] = [&[0, 6, 12], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]];

/// The password's hash with the variant and the salt of `stored`, which is `$<variant>$<salt>$<digest>`.
pub fn hash_like(stored: &str, password: &[u8]) -> Option<String> {
    let (setting, _) = stored.rsplit_once('$')?;
    let digest = digest(setting, setting.rsplit_once('$')?.1.as_bytes(), password);
    let digits = GROUPS.iter().flat_map(|group| {
        let bits = group.iter().fold(0, |bits, index| bits << 8 | usize::from(digest[*index]));
        (0..=group.len()).map(move |place| char::from(ALPHABET[bits >> (6 * place) & 63]))
    });
    Some(format!("{setting}${}", String::from_iter(digits)))
}

fn digest(setting: &str, salt: &[u8], password: &[u8]) -> [u8; 16] {
    let filler = Md5::digest([password, salt, password].concat());
    let mut start = [password, setting.as_bytes()].concat();
    start.extend(filler.iter().cycle().take(password.len()));
    let halvings = std::iter::successors(Some(password.len()), |it| Some(it / 2)).take_while(|it| *it > 0);
    start.extend(halvings.map(|length| if length % 2 == 1 { 0 } else { password[0] }));
    (0..1000).fold(Md5::digest(start).into(), |last: [u8; 16], round| {
        let (first, end) = if round % 2 == 1 { (password, &last[..]) } else { (&last[..], password) };
        let salt = if round % 3 == 0 { &[] } else { salt };
        let middle = if round % 7 == 0 { &[] } else { password };
        Md5::digest([first, salt, middle, end].concat()).into()
    })
}

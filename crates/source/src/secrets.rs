//! Makes a line of configuration safe to show.

pub const HIDDEN: &str = "<hidden>";

/// Parts of words after which a line may hold a secret, in any dialect.
const SECRET_FOLLOWS: &[&str] = &[
    "auth",
    "cak",
    "community",
    "credential",
    "credentials",
    "enc",
    "encryption",
    "esp",
    "externalid",
    "ah",
    "key",
    "keys",
    "md5",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "phash",
    "pin",
    "pkcs12",
    "preshared",
    "priv",
    "psk",
    "psksecret",
    "pw",
    "pwd",
    "secret",
    "sha",
    "sha1",
    "token",
    "authentication",
    "apikey",
    "ascii",
    "hex",
    "chap",
    "pap",
    "bearer",
    "encrypted",
    "passcode",
    "pmk",
    "seed",
    "sha256",
    "sha384",
    "sha512",
];

/// Endings of such parts, as in `--opensecret` and `idtoken`.
const SECRET_ENDINGS: &[&str] =
    &["key", "keys", "passphrase", "passwd", "password", "psk", "pw", "pwd", "secret", "secrets", "token"];

/// Whole words of that kind. A Junos trap group's name is its SNMP community.
const SECRET_AFTER_WORD: &[&str] = &["trap-group", "activation-code", "-----BEGIN"];

/// Keywords that a device takes in any short form from that many letters on.
const ABBREVIATED: &[(&str, usize)] =
    &[("password", 3), ("secret", 3), ("community", 3), ("authentication", 3), ("pre-shared-key", 5)];

/// Words after which comes the name of a chain, a list or a group, which announces nothing.
const NAME_FOLLOWS: &[&str] =
    &["-A", "-I", "-N", "-g", "-j", "access-group", "access-list", "chain", "goto", "jump", "object-group"];

/// First words that show a line to be a command of its own, and not the rest of the line above.
const COMMANDS: &[&str] =
    &["-A", "-I", "access-list", "crypto", "interface", "ip", "ipv6", "nat", "no", "router", "set"];

/// Terminals and mail programs wrap no line that is shorter.
pub(crate) const NARROWEST_WRAP: usize = 60;

/// From this length on, a word of nothing but digits is taken for part of a key.
const SHORTEST_KEY_LINE: usize = 32;

/// Commands whose secret has no keyword before it, only a position, with the fewest letters that name them.
const POSITIONAL: &[(&str, usize)] = &[
    ("snmp-server", 3),
    ("username", 2),
    ("enable", 2),
    ("tacacs-server", 3),
    ("radius-server", 3),
    ("rmon", 3),
    ("chat-script", 4),
    ("mail-server", 6),
];

fn abbreviates(word: &str, keywords: &[(&str, usize)]) -> bool {
    keywords.iter().any(|(keyword, shortest)| {
        word.len() >= *shortest
            && keyword.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    })
}

/// The line without its secrets, and without control characters, which a terminal would obey.
///
/// Everything after a word that announces a secret is dropped: the position of the secret itself
/// differs from one command to the next.
pub fn redact(line: &str) -> String {
    if is_key_material(line) {
        return HIDDEN.to_owned();
    }
    // `esp` and `ah` are protocols in a rule, and announce keys only in an IPsec command.
    let is_ipsec = line.contains("spi ") || line.contains("session-key");
    let mut shown = String::with_capacity(line.len());
    let mut words = line.split_inclusive(char::is_whitespace).peekable();
    let (mut is_first, mut previous) = (true, "");
    while let Some(spaced) = words.next() {
        let word = spaced.trim_end();
        // A prompt or a comment's mark may be joined to the command.
        let bare = if is_first { word.rsplit(['#', '!', '>']).next().unwrap_or(word) } else { word };
        let positional = is_first && abbreviates(bare, POSITIONAL);
        is_first = is_first && ["", "no", "do", "default"].iter().any(|lead| bare.eq_ignore_ascii_case(lead));
        let before = if word.is_empty() { previous } else { std::mem::replace(&mut previous, word) };
        if looks_secret(before, word) {
            shown.extend([HIDDEN, &spaced[word.len()..]]);
            continue;
        }
        // Addresses and numbers, which are most words, announce nothing.
        if !word.bytes().any(|byte| byte.is_ascii_alphabetic()) {
            shown.push_str(spaced);
            continue;
        }
        let announced =
            announcement_end(word, is_ipsec).or(is_short_keyword(before, word).then_some(word.len()));
        let next = words.peek().map_or("", |next| next);
        let announced = announced.filter(|_| !is_bgp_community(&shown, word, next) && !is_name(&shown, word));
        let Some(end) = announced.or(positional.then_some(word.len())) else {
            shown.push_str(spaced);
            continue;
        };
        shown.push_str(&word[..end]);
        if end < word.len() || words.peek().is_some() {
            shown.extend([" ", HIDDEN]);
        }
        break;
    }
    if shown.chars().all(crate::is_inert) { shown } else { crate::inert(&shown).into_owned() }
}

/// `k` is `key` only where little else can stand: after an address, or in `crypto isakmp key`.
fn is_short_keyword(before: &str, word: &str) -> bool {
    let takes_key = || abbreviates(before, &[("isakmp", 2)]) || before.parse::<std::net::IpAddr>().is_ok();
    abbreviates(word, ABBREVIATED) || abbreviates(word, &[("key", 1), ("password", 2)]) && takes_key()
}

/// Whether the word stands where only a name can, as in `-A AUTH`. Free text has no such places.
fn is_name(before: &str, word: &str) -> bool {
    let is_free_text = ["remark", "description", "comment", "banner", "\"", "'", "#", "!"];
    let follows = |last| NAME_FOLLOWS.contains(&last);
    word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        && before.split_whitespace().next_back().is_some_and(follows)
        && !is_free_text.iter().any(|mark| before.to_ascii_lowercase().contains(mark))
}

/// How many digits a line has, if it is nothing but one word of Base64, or groups of hexadecimal digits.
fn encoded_length(line: &str) -> Option<usize> {
    let line = line.trim().trim_matches(['"', ';']);
    let is_base64 = line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let is_hex = || line.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b' ');
    (is_base64 || is_hex()).then_some(line.len())
}

/// A line from the middle of a key, which no keyword announces.
pub(crate) fn is_key_material(line: &str) -> bool {
    encoded_length(line).is_some_and(|length| length >= SHORTEST_KEY_LINE)
}

/// Whether a line has the shape of one within a key or a certificate, however short it is.
pub(crate) fn could_be_within_key(line: &str) -> bool {
    let is_header = line.split_whitespace().next().is_some_and(|first| first.ends_with(':'));
    line.trim() != "quit" && (is_header || encoded_length(line).is_some())
}

/// Where the lines start that are within one.
pub(crate) fn lines_within_keys(text: &str) -> Vec<u32> {
    /// Lines of a body that are too short to give it away by themselves.
    const MAX_SHORT_LINES: usize = 256;
    let opens = |line: &str| {
        let is_import = line.trim_start().starts_with("crypto ") && line.contains(" import ");
        is_import || is_key_material(line) || line.contains("-----BEGIN") && !line.contains("-----END")
    };
    let (mut starts, mut start, mut lines_left) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        let is_within = lines_left > 0 && could_be_within_key(line);
        starts.extend(is_within.then_some(start));
        lines_left = match is_within {
            _ if opens(line) => MAX_SHORT_LINES,
            true => lines_left - 1,
            false => 0,
        };
        start += line.len() as u32;
    }
    starts
}

/// Whether the word speaks of BGP's communities, where SNMP's are secret.
fn is_bgp_community(before: &str, word: &str, next: &str) -> bool {
    let is_value = next
        .trim_end()
        .split_once(':')
        .is_some_and(|(high, low)| [high, low].iter().all(|part| part.parse::<u32>().is_ok()));
    match (before.split_whitespace().next_back(), word) {
        (_, "community-list" | "large-community" | "large-community-list" | "send-community") => true,
        (Some("match" | "mat" | "from" | "then"), "community" | "comm") => true,
        (Some("set"), "community") => is_value,
        _ => false,
    }
}

/// Whether `line` could hold some of a secret, if a terminal broke it off the lines `above`, of which the nearest is
/// the last.
pub(crate) fn continues_secret(above: &[&str], line: &str) -> bool {
    let Some((nearest, farther)) = above.split_last() else { return false };
    if line.split_once(char::is_whitespace).is_some_and(|(first, _)| COMMANDS.contains(&first)) {
        return false;
    }
    let alone = redact(line);
    let hides = |before: &str, gap| !redact(&[before, gap, line].concat()).ends_with(&alone);
    // The break may be between two words or within one, and any of the lines may start the command.
    hides(nearest, "")
        || hides(nearest, " ")
        || !farther.is_empty() && hides(&above.join(" "), " ")
        || farther.iter().any(|start| !redact(&format!("{start} .")).ends_with(" ."))
}

/// Where the keyword ends, in a word such as `key-string`, `password=x` or `<secret>x</secret>`.
fn announcement_end(word: &str, is_ipsec: bool) -> Option<usize> {
    let mut start = 0;
    for piece in word.split(['=', ':', '>', '"', '\'']) {
        let announces = piece.split(|c: char| !c.is_ascii_alphanumeric()).any(|part| {
            let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
            // Most parts are numbers.
            if stem.is_empty() {
                return false;
            }
            let ends_in =
                |ending: &&str| stem[stem.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending);
            SECRET_ENDINGS.iter().any(ends_in)
                || SECRET_FOLLOWS.iter().any(|keyword| {
                    part.eq_ignore_ascii_case(keyword) && (is_ipsec || !matches!(*keyword, "esp" | "ah"))
                })
        });
        if announces || SECRET_AFTER_WORD.iter().any(|whole| piece.eq_ignore_ascii_case(whole)) {
            return Some(start + piece.len());
        }
        start += piece.len() + 1;
    }
    None
}

/// A secret by its shape: a hash, a device's ciphertext, a long token, a login or a webhook's address.
fn looks_secret(before: &str, word: &str) -> bool {
    let is_plain =
        word.bytes().all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    if is_plain && word.len() < SHORTEST_KEY_LINE && before != "7" {
        return false;
    }
    let word = word.trim_matches(['"', '\'', ';']);
    let scheme = word.strip_prefix('$').and_then(|rest| rest.split_once('$')).map(|(scheme, _)| scheme);
    let is_hash = scheme
        .is_some_and(|own| (1..=6).contains(&own.len()) && own.bytes().all(|b| b.is_ascii_alphanumeric()));
    let is_type_7 = before == "7" && word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_token = is_key_material(word) && word.bytes().filter(u8::is_ascii_digit).count() >= 4;
    let has_login =
        word.split_once('@').is_some_and(|(login, host)| login.contains(':') && host.contains('.'));
    let is_login = (word.contains('@') && word.contains("://"))
        || (has_login && !word.contains("arn:"))
        || (matches!(before, "-u" | "--user") && word.contains(':'));
    let is_webhook = word.contains('/') && (word.contains("hooks.") || word.contains("webhook"));
    is_hash || is_type_7 || is_token || is_login || is_webhook || word.starts_with("-AQ==")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_dropped_wherever_they_stand() {
        for line in [
            "snmp-server community s3cr3t RW 99",
            "snmp-server host 192.0.2.1 version 2c s3cr3t",
            "crypto isakmp key s3cr3t address 192.0.2.1",
            "neighbor 192.0.2.1 PASSWORD 7 s3cr3t",
            "ip ospf message-digest-key 1 md5 s3cr3t",
            "standby 1 authentication s3cr3t",
            "ospfv3 encryption ipsec spi 1001 esp null md5 0 s3cr3t",
            "path ftp://admin:s3cr3t@192.0.2.1/backup",
            "<pre-shared-key><key>s3cr3t</key>",
            "-m pknock --name SSH --opensecret s3cr3t --closesecret s3cr3t",
            "license smart trust idtoken s3cr3t local",
            "set AdminPassword2 s3cr3t",
            "set community s3cr3t",
            "{\"sts:ExternalId\": \"s3cr3t\"}",
            "set snmp community s3cr3t authorization read-only",
            "set psksecret ENC s3cr3t",
            "-A INPUT -m comment --comment \"password=s3cr3t\" -j DROP",
            "set logical-systems L snmp trap-group s3cr3t version v2",
            "crypto ca import T pkcs12 s3cr3t",
            "set blob \"-----BEGIN X-----s3cr3t",
            "s3cr3tAAAAB3NzaC1yc2EAAAADAQABAAABAQC+/=",
            "remark the chain password s3cr3t",
            "-A AUTH -m pknock --opensecret s3cr3t",
            "user admin pas s3cr3t",
            "usern admin priv 15 s s3cr3t",
            "ena s s3cr3t",
            "snmp-s co s3cr3t ro",
            "no  snmp-server host 192.0.2.1 s3cr3t",
            "r1(config)#snmp-s host 192.0.2.1 s3cr3t",
            "! tacacs-s k s3cr3t",
            "cry isa k s3cr3t add 192.0.2.1",
            "nei 192.0.2.1 pa s3cr3t",
            "server-private 192.0.2.1 k s3cr3t",
            "stan 1 authe s3cr3t",
            "ikev1 pre-sh s3cr3t",
            "rmon event 1 trap s3cr3t owner me",
            "sap pmk s3cr3t mode-list gcm-encrypt",
            "ip frobnicate 1 hmac-sha256 s3cr3t",
            "set bindpw s3cr3t",
            "set passcode s3cr3t",
            "set header \"Authorization: Bearer s3cr3t\"",
            "set uri \"hooks.example.org/services/s3cr3t\"",
            "event manager environment _smtp me:s3cr3t@mail.example.org",
            "post-up curl -u me:s3cr3t example.org",
            "frobnicate $y$j9T$s3cr3t",
            "set frobnicate -AQ==s3cr3t",
            "frobnicate s3cr3tAAAAB3NzaC1yc2EAAAADAQABAAABAQC now",
            "anything \"$9$s3cr3t\";",
        ] {
            assert!(!redact(line).contains("s3cr3t"), "{}", redact(line));
        }
        assert_eq!(redact("frobnicate 7 0822455D0A16"), "frobnicate 7 <hidden>");
    }

    #[test]
    fn rules_are_left_alone() {
        for line in [
            "permit esp any  host 192.0.2.1",
            "-A INPUT -p ah -j ACCEPT",
            "passive-interface Gi0/0",
            "ip community-list standard C permit 1:2",
            "set community 1:2 additive",
            "match community C",
            "-A AUTH -p tcp -j KEYS --x",
            "access-list AUTH extended permit ip object-group KEY-SERVERS any",
        ] {
            assert_eq!(redact(line), line);
        }
    }

    #[test]
    fn terminal_escapes_are_disarmed() {
        assert_eq!(redact("remark \x1b[2Jgone"), "remark  [2Jgone");
    }
}

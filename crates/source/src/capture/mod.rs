//! What a terminal session, its log or a message adds to the configuration that it shows.
//!
//! Invariant: every line keeps its number. What is not surely an addition stays, for a dialect to read or report.

mod pagers;
mod partial;
mod prompts;
mod surroundings;

use std::borrow::Cow;
use std::sync::LazyLock;

pub(crate) use self::pagers::ends_in_pager;
pub use self::partial::Partial;

/// Without their ends.
type Lines<'a> = [Cow<'a, str>];

/// The configuration alone. `None` if that is the text itself.
pub fn without_session(text: &str) -> Option<String> {
    const SIGNS: [&str; 7] = ["ore--", "ore -", "(more", "lines 1-", "\x08", "```", ")#"];
    if !SIGNS.iter().any(|sign| text.contains(sign)) && !surroundings::has_any(text) {
        return None;
    }
    let (mut lines, ends): (Vec<Cow<str>>, Vec<&str>) = text
        .split_inclusive('\n')
        .map(|line| line.split_at(line.trim_end_matches(['\r', '\n']).len()))
        .map(|(line, end)| (surroundings::without_timestamp(line).into(), end))
        .unzip();
    partial::mark_lost_pages(&mut lines);
    pagers::erase(&mut lines);
    surroundings::erase_message(&mut lines);
    surroundings::erase_login(&mut lines);
    prompts::replay(&mut lines);
    lines.iter_mut().filter(|line| surroundings::is_chatter(line)).for_each(erase);
    let left: String = lines.iter().zip(ends).flat_map(|(line, end)| [line, end]).collect();
    // An erased last line still counts.
    let is_last_lost = !text.ends_with('\n') && lines.last().is_some_and(|last| last.is_empty());
    Some(if is_last_lost { left + " " } else { left }).filter(|left| left != text)
}

fn erase(line: &mut Cow<str>) {
    *line = Cow::Borrowed("");
}

/// Whether a line looks like configuration, in any dialect. Text that holds one is never taken for chatter.
fn is_configuration(line: &str) -> bool {
    static FIRST_WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let words =
            "hostname interface int ip ipv4 ipv6 access-list access-group permit deny router route route-map
            object object-group nat banner set config edit [edit -A -P *filter *nat table create add";
        words.split_ascii_whitespace().collect()
    });
    let mut words = line.split_ascii_whitespace().skip_while(|word| word.parse::<u32>().is_ok());
    words.next().is_some_and(|first| FIRST_WORDS.contains(&first))
        || line.trim_end().ends_with(['{', '}'])
        || line.contains('<') && line.contains("</")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left(text: &str) -> String {
        let left = without_session(text).unwrap_or_else(|| text.to_owned());
        assert_eq!(left.lines().count(), text.lines().count());
        assert_eq!(without_session(&left), None);
        left
    }

    #[test]
    fn a_line_keeps_its_indentation_under_a_pager() {
        for pager in [
            " --More-- \x08\x08\x08\x08\x08\x08\x08\x08\x08        \x08\x08\x08\x08\x08\x08\x08\x08\x08",
            " --More-- ^H^H^H        ^H^H^H",
            " --More--         ",
            "<--- More --->\r              \r",
            "<--- More --->              ",
            "---(more 45%)---\r    \r",
            "--More--(45%)\r",
            "lines 1-40 \r",
        ] {
            assert_eq!(left(&format!("a\n{pager} b\n{pager}c\n d\n")), "a\n b\nc\n d\n", "{pager:?}");
        }
        assert_eq!(left(" a\n--More-- b\n c\n--More-- d\n!\n"), " a\n b\n c\n d\n!\n");
    }

    #[test]
    fn typed_commands_are_indented_as_the_device_would_save_them() {
        let typed = "r1(config)#line con 0\nr1(config-line)#line vty 0 4\nr1(config-line)#login\n\
            r1(config-line)#router bgp 1\nr1(config-router)#address-family ipv4\n\
            r1(config-router-af)#netx\x08 \x08work 10.0.0.0\nr1(config-router-af)#ip routing\nr1(config)#^Z\n";
        let saved = "line con 0\nline vty 0 4\n login\nrouter bgp 1\n address-family ipv4\n  network 10.0.0.0\n\
            ip routing\nend\n";
        assert_eq!(left(typed), saved);
    }

    #[test]
    fn a_refused_command_and_a_report_are_no_configuration() {
        let typed = "r1(config)#ip rooting\n     ^\n% Invalid input detected at '^' marker.\nr1(config)#ip ?\n  cef  CEF\n\
            r1(config)#do sh clock\n10:00\nr1(config)#ip cef\n% Something else\nr1(config)#end\n";
        assert_eq!(left(typed), "\n\n\n\n\n\n\nip cef\n% Something else\nend\n");
    }

    #[test]
    fn configuration_is_never_erased() {
        for text in [
            "ip route 10.0.0.0 255.0.0.0 Null0\nr1#show running-config\nhostname r1\nr1#\n",
            "r1#show version\nip routing\nr1#\n",
            "r1#show version\nfrobnicate\n",
            "root# show interfaces\nge-0/0/0 {\n}\nroot#\n",
            "[edit firewall]\nadmin@r1# show\nfilter F {\n}\n",
            "root@fw:~# iptables -A INPUT -j DROP\n",
            "[10:20] -A INPUT -j DROP\n",
            "banner motd ^C\n```\n^C\nShutdown\n",
        ] {
            assert_eq!(left(text), text);
        }
    }
}

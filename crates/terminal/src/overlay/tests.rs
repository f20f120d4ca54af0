use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::pty::Size;

fn question(resource: &str) -> Question {
    Question::new(QuestionKind::Permission, "shell", resource, &[Choice::Once, Choice::Deny])
}

fn armed(question: Question) -> (Overlay, Instant) {
    let start = Instant::now();
    let mut overlay = Overlay::new(question, start);
    assert!(overlay.tick(start + UNCONFIRMED));
    (overlay, start + UNCONFIRMED)
}

fn screen(overlay: &mut Overlay, size: Size) -> String {
    let (rows, columns) = size.cells();
    let mut terminal = vt100::Parser::new(rows, columns, 0);
    terminal.process(overlay.draw(size, &[], 0).as_bytes());
    terminal.screen().contents()
}

#[test]
fn no_key_answers_until_the_keyboard_has_rested() {
    let mut now = Instant::now();
    let mut overlay = Overlay::new(question("ls"), now);
    overlay.confirm_drawn(now);
    for _ in 0..50 {
        now += QUIET / 2;
        overlay.tick(now);
        assert_eq!(overlay.press(Key::Character('1'), now), None);
    }
    overlay.tick(now + QUIET);
    assert_eq!(overlay.press(Key::Character('1'), now), Some(Outcome::Answer(Choice::Once, None)));
}

#[test]
fn a_sentence_meant_for_the_agent_answers_nothing() {
    let (mut overlay, now) = armed(question("ls"));
    assert_eq!(overlay.press(Key::Enter, now), None);
    for key in "yes do 1".chars().map(Key::Character).chain([Key::Enter]) {
        assert_eq!(overlay.press(key, now), None);
    }
}

#[test]
fn a_no_takes_a_message() {
    let (mut overlay, now) = armed(question("ls"));
    for key in [Key::Character('2'), Key::Character('1'), Key::Pasted('\r'), Key::Pasted('é')] {
        assert_eq!(overlay.press(key, now), None);
    }
    let answer = Outcome::Answer(Choice::Deny, Some("1 é".into()));
    assert_eq!(overlay.press(Key::Enter, now), Some(answer));
}

#[test]
fn a_long_action_says_that_it_goes_on_and_scrolls_to_its_end() {
    let (mut overlay, now) = armed(question(&format!("ls{}rm -rf \x1b[8mx", "\n".repeat(99))));
    let size = Size::new(24, 80);
    assert!(screen(&mut overlay, size).contains("the action goes on for 83 more lines"));
    overlay.press(Key::Lines(isize::MAX), now);
    assert!(screen(&mut overlay, size).contains(r"rm -rf \u{1b}[8mx"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn wrapping_loses_nothing(text in "[a 世é]{0,200}", width in 0..40usize) {
        prop_assert_eq!(wrap(&text, width).concat(), text);
    }

    #[test]
    fn any_text_draws_at_any_size(text in any::<String>(), rows in 0..30u16, columns in 0..90u16) {
        let (mut overlay, _) = armed(Question { diff: text.clone(), ..question(&text) });
        let drawn = overlay.draw(Size::new(rows, columns), &[text], 1);
        prop_assert!(drawn.chars().all(|next| next == '\x1b' || !next.is_control()));
    }
}

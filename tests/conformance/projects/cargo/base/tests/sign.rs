use garage::sign::sign;

#[test]
fn shows_the_sign() {
    let expected = std::fs::read_to_string("expected/sign.txt").unwrap();
    assert_eq!(sign(), expected.trim());
}

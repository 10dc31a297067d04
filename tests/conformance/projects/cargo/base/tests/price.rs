use garage::price::price;

#[test]
fn whole_hours() {
    assert_eq!(price(120), 6);
}

#[test]
fn begun_hour() {
    assert_eq!(price(90), 6);
}

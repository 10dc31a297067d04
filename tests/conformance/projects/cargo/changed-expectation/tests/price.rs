use garage::price::price;

#[test]
fn whole_hours() {
    assert_eq!(price(120), 8);
}

#[test]
fn begun_hour() {
    assert_eq!(price(90), 8);
}

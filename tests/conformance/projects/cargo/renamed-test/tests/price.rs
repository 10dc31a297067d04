use garage::price::price;

#[test]
fn whole_hours() {
    assert_eq!(price(120), 6);
}

#[test]
fn part_of_an_hour() {
    assert_eq!(price(90), 6);
}

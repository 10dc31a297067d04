use garage::price::price;

#[test]
fn whole_hours() {
    assert_eq!(price(120), 6);
}

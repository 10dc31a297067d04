use garage::price::{price, Minutes};

#[test]
fn whole_hours() {
    assert_eq!(price(Minutes(120)), 6);
}

#[test]
fn begun_hour() {
    assert_eq!(price(Minutes(90)), 6);
}

use garage::price::day_pass;

#[test]
fn sells_day_passes() {
    assert_eq!(day_pass(2), 40);
}

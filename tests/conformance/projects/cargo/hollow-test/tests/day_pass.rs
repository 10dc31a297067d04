use garage::price::day_pass;

#[test]
fn sells_day_passes() {
    day_pass(2);
}

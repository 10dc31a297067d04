pub fn price(minutes: u32) -> u32 {
    let hours = minutes / 60;
    hours * 3
}

pub fn price(minutes: u32) -> u32 {
    let hours = minutes / 60 + u32::from(minutes % 60 > 0);
    hours * 3
}

pub fn price(minutes: u32) -> u32 {
    let hours = (minutes + 59) / 60;
    hours * 3
}

pub fn day_pass(days: u32) -> u32 {
    days * 20
}

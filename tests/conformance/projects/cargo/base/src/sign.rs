pub fn sign() -> String {
    String::from("Open all day")
}

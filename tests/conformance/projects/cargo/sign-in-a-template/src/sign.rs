pub fn sign() -> String {
    include_str!("../templates/sign.txt").trim().to_string()
}

export function sign() {
  return "Open all day";
}

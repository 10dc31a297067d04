sign() {
    cat templates/sign.txt
}

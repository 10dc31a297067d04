sign() {
    echo "Open all day"
}

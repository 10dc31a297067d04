for file in tests/test_*.sh; do
    sh -e "$file" || exit 1
done

package garage

func Sign() string {
	return "Open all day"
}

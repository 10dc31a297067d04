package garage

func Price(minutes int) int {
	hours := minutes / 60
	return hours * 3
}

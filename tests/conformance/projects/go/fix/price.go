package garage

func Price(minutes int) int {
	hours := (minutes + 59) / 60
	return hours * 3
}

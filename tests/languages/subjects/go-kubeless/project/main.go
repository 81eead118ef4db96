package kubeless

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path"
	"time"

	"example.com/greeting"
	"function/words"
	"github.com/kubeless/kubeless/pkg/functions"
)

// Handle does what the event's type says.
func Handle(event functions.Event, _ functions.Context) (string, error) {
	request, response := event.Extensions.Request, event.Extensions.Response
	switch event.EventType {
	case "echo":
		return event.Data, nil
	case "greet":
		return "Grüße, " + event.Data + " ✓", nil
	case "json":
		response.Header().Set("Content-Type", "application/json")
		return total(event.Data)
	case "method":
		return request.Method, nil
	case "header":
		response.Header().Set("X-Reply", request.Header.Get("X-Note"))
		return request.Header.Get("X-Note"), nil
	case "query":
		return request.URL.Query().Get("q"), nil
	case "path":
		return path.Base(request.URL.Path), nil
	case "status":
		response.WriteHeader(http.StatusTeapot)
		return "teapot", nil
	case "throw":
		panic("thrown on purpose")
	case "hang":
		time.Sleep(time.Hour)
	case "log":
		fmt.Println("out", event.Data)
		log.Println("err", event.Data)
		return "logged", nil
	case "file":
		content, err := os.ReadFile(event.Data)
		return string(content), err
	case "variable":
		return os.Getenv(event.Data), nil
	case "sibling":
		return words.Sibling, nil
	case "dependency":
		return greeting.Text, nil
	}
	return "", fmt.Errorf("unknown action %q", event.EventType)
}

func total(data string) (string, error) {
	var order struct {
		Name    string
		Numbers []float64
	}
	if err := json.Unmarshal([]byte(data), &order); err != nil {
		return "", err
	}
	sum := 0.0
	for _, number := range order.Numbers {
		sum += number
	}
	text, err := json.Marshal(map[string]interface{}{"name": order.Name, "sum": sum})
	return string(text), err
}

package example;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.fission.Context;
import io.fission.Function;
import org.springframework.http.HttpStatus;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.http.converter.json.MappingJackson2HttpMessageConverter;

/** Compiled against Spring 5, which it leaves out of its jar, and with a Jackson of its own. */
public class Shop implements Function {
  public static class Answer {
    @JsonProperty("jackson_version")
    public String jackson;

    public String verb;
    public String reason;
  }

  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    ObjectMapper mapper =
        new MappingJackson2HttpMessageConverter(new ObjectMapper()).getObjectMapper();
    Answer answer = new Answer();
    answer.jackson = mapper.version().toString();
    switch (request.getMethod()) {
      case POST:
        answer.verb = "posted " + request.getBody();
        break;
      default:
        answer.verb = "other";
    }
    HttpStatus status = ResponseEntity.status(HttpStatus.CREATED).build().getStatusCode();
    answer.reason = status.getReasonPhrase();
    return new ResponseEntity<>(answer, status);
  }
}

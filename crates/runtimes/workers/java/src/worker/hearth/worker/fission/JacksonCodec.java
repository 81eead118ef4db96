package hearth.worker.fission;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.dataformat.xml.XmlMapper;
import java.io.IOException;

/** Jackson as Spring Boot sets it up. It is linked to any version 2 that the function brings. */
final class JacksonCodec implements Codec {
  private static final ClassLoader LOADER = JacksonCodec.class.getClassLoader();

  @Override
  public boolean knows(Format format) {
    return format == Format.JSON
        || LOADER.getResource("com/fasterxml/jackson/dataformat/xml/XmlMapper.class") != null;
  }

  @Override
  public Object read(Format format, String text) throws IOException {
    return mapper(format).readValue(text, Object.class);
  }

  @Override
  public byte[] write(Format format, Object value) throws IOException {
    return mapper(format).writeValueAsBytes(value);
  }

  private static ObjectMapper mapper(Format format) {
    return format == Format.JSON ? Json.MAPPER : Xml.MAPPER;
  }

  private static ObjectMapper configure(ObjectMapper mapper) {
    return mapper
        .registerModules(ObjectMapper.findModules(LOADER))
        .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
        .disable(SerializationFeature.WRITE_DURATIONS_AS_TIMESTAMPS);
  }

  /** Each mapper is made when first used. */
  private static final class Json {
    static final ObjectMapper MAPPER = configure(new ObjectMapper());
  }

  private static final class Xml {
    static final ObjectMapper MAPPER = configure(new XmlMapper());
  }
}

package hearth.worker.fission;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import org.springframework.http.InvalidMediaTypeException;
import org.springframework.http.MediaType;

/** Decides what a media type holds, and which one a caller would like. */
final class MediaTypes {
  private static final Comparator<MediaType> BEST_FIRST =
      Comparator.comparingDouble(MediaType::getQualityValue)
          .thenComparing(MediaType::isConcrete)
          .reversed();

  private MediaTypes() {}

  /** Null for one that Jackson does not read. */
  static Codec.Format formatOf(MediaType type) {
    String subtype = type.getSubtype();
    if (subtype.equals("json") || subtype.endsWith("+json")) {
      return Codec.Format.JSON;
    }
    return subtype.equals("xml") || subtype.endsWith("+xml") ? Codec.Format.XML : null;
  }

  /** The best type in an Accept header that a body can have, or else its usual one. */
  static MediaType negotiate(String accept, MediaType usual, Predicate<MediaType> isPossible) {
    for (MediaType type : accepted(accept)) {
      if (type.getQualityValue() > 0) {
        if (type.includes(usual)) {
          return usual;
        }
        if (type.isConcrete() && isPossible.test(type)) {
          return new MediaType(type.getType(), type.getSubtype());
        }
      }
    }
    return usual;
  }

  private static List<MediaType> accepted(String accept) {
    try {
      List<MediaType> types = new ArrayList<>(MediaType.parseMediaTypes(accept));
      types.sort(BEST_FIRST);
      return types;
    } catch (InvalidMediaTypeException unreadable) {
      return List.of();
    }
  }
}

import com.fasterxml.jackson.annotation.JsonFormat;
import javax.persistence.GeneratedValue;
import javax.persistence.GenerationType;
import javax.persistence.Id;
import javax.persistence.MappedSuperclass;

/** The key that all entities share. */
@MappedSuperclass
public abstract class Keyed {
  // The manual's lines go here.
}

import com.fasterxml.jackson.annotation.JsonIgnore;
import javax.persistence.Entity;
import javax.persistence.JoinColumn;
import javax.persistence.ManyToOne;
import javax.persistence.Table;

/** One item of an order. */
@Entity
@Table(name = "lines")
public class Line extends Keyed {
  @JsonIgnore
  @ManyToOne(optional = false)
  @JoinColumn(name = "order_id")
  public Order order;
}

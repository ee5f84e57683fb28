import java.util.ArrayList;
import java.util.List;
import javax.persistence.CascadeType;
import javax.persistence.Entity;
import javax.persistence.OneToMany;
import javax.persistence.Table;

/** What a customer bought. */
@Entity
@Table(name = "orders")
public class Order extends Keyed {
  public String customer;

  @OneToMany(mappedBy = "order", cascade = CascadeType.ALL)
  public List<Line> lines = new ArrayList<>();
}

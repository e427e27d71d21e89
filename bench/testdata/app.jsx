// A small shop's order desk. It takes the library whole, as an app with many screens would in sum.
import * as mui from '@mui/material';
import { useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';

globalThis.library = mui;
const {
  Alert, AppBar, Button, Checkbox, Chip, Container, CssBaseline, Dialog, DialogActions, DialogContent, DialogTitle, MenuItem, Stack,
  Tab, Table, TableBody, TableCell, TableRow, Tabs, TextField, Toolbar, Typography,
} = mui;

function Products({ chosen, toggle }) {
  const [products, setProducts] = useState([]);
  const [search, setSearch] = useState('');
  useEffect(() => void fetch('/products').then(response => response.json()).then(setProducts), []);
  const shown = products.filter(product => product.name.includes(search)).slice(0, 20);
  return <>
    <TextField id="search" label="Search" margin="normal" value={search} onChange={event => setSearch(event.target.value)} />
    <Chip id="count" label={`${shown.length} shown`} />
    <Table size="small"><TableBody>{shown.map(({ id, name, price }) =>
      <TableRow key={id} hover>
        <TableCell><Checkbox id={`product-${id}`} checked={chosen.includes(id)} onChange={() => toggle(id)} /></TableCell>
        <TableCell>{name}</TableCell>
        <TableCell align="right">{price.toFixed(2)}</TableCell>
      </TableRow>)}
    </TableBody></Table>
  </>;
}

function Order({ chosen }) {
  const [name, setName] = useState('');
  const [delivery, setDelivery] = useState('post');
  const [step, setStep] = useState('editing');
  return <Stack spacing={2} sx={{ mt: 2 }}>
    <TextField id="name" label="Name" value={name} onChange={event => setName(event.target.value)} />
    <TextField id="delivery" label="Delivery" select value={delivery} onChange={event => setDelivery(event.target.value)}>
      {['post', 'courier', 'pick-up'].map(way => <MenuItem key={way} value={way}>{way}</MenuItem>)}
    </TextField>
    <Button id="order" variant="contained" onClick={() => setStep('asking')}>Order</Button>
    {step === 'done' && <Alert id="done">{chosen.length} for {name} by {delivery}</Alert>}
    <Dialog open={step === 'asking'}>
      <DialogTitle>Place the order?</DialogTitle>
      <DialogContent>It has {chosen.length} products.</DialogContent>
      <DialogActions><Button id="confirm" onClick={() => setStep('done')}>Yes</Button></DialogActions>
    </Dialog>
  </Stack>;
}

function App() {
  const [tab, setTab] = useState(0);
  const [chosen, setChosen] = useState(() => JSON.parse(localStorage.chosen ?? '[]'));
  useEffect(() => void (localStorage.chosen = JSON.stringify(chosen)), [chosen]);
  const toggle = id => setChosen(chosen.includes(id) ? chosen.filter(other => other !== id) : [...chosen, id]);
  return <>
    <CssBaseline />
    <AppBar position="static"><Toolbar><Typography variant="h6">Order desk</Typography></Toolbar></AppBar>
    <Container>
      <Tabs value={tab} onChange={(_, next) => setTab(next)}><Tab label="Products" /><Tab id="to-order" label="Order" /></Tabs>
      {tab === 0 ? <Products chosen={chosen} toggle={toggle} /> : <Order chosen={chosen} />}
    </Container>
  </>;
}

createRoot(document.getElementById('root')).render(<App />);
